"""Progress of long work."""

from typing import Any


def progress_bar(description: str, *, total: int, unit: str, done: int = 0) -> Any:
    """A tqdm bar that shows on a terminal after a second, and stays quiet in a pipe."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        total=total,
        initial=done,
        unit=f" {unit}",
        disable=None,
        delay=1,
        leave=False,
    )
