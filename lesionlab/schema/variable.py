"""The record that declares a variable."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    """One variable of the data model.

    ``dims`` reads as in the manual: comma-separated, with optional ones in brackets. ``agent`` is
    always optional, since selecting one agent removes it. ``label`` is short enough for an axis.
    ``dtype`` is what a result holds in memory, and ``"str"`` marks text. ``stored`` is a smaller
    integer type for the disk, whose fill value reads back as NaN.
    """

    name: str
    dims: str
    label: str
    meaning: str
    units: str | None = None
    dtype: str = "float64"
    stored: str | None = None

    @property
    def required_dims(self) -> tuple[str, ...]:
        names = self.dims.replace(",", " ").split()
        return tuple(name for name in names if name != "agent" and not name.startswith("["))

    @property
    def attrs(self) -> dict[str, str]:
        return {"long_name": self.label} | ({"units": self.units} if self.units else {})
