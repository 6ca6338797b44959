"""``lesionlab import polyworld``."""

import warnings
from pathlib import Path

import click

from lesionlab.cli.options import cluster_options, overwrite_option

_SECONDS_AN_AGENT = 0.0015
_DAMAGE_SHOWN = 10


@click.group()
def import_command() -> None:
    """Turn another simulator's output into an archive."""


@import_command.command()
@click.argument("run_dir", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out")
@click.option(
    "--passive-of", metavar="DRIVEN", help="For a lockstep run, the archive of its driven run."
)
@overwrite_option
@cluster_options
def polyworld(
    run_dir: Path,
    out: str,
    passive_of: str | None,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Import the Polyworld run in RUN_DIR as the archive OUT.

    It says what it skipped and why. Run it again to resume an import that was stopped.
    """
    from lesionlab.batch.cluster import cluster
    from lesionlab.readers.polyworld.importing import SkippedWarning, import_polyworld

    seconds = _SECONDS_AN_AGENT * sum(1 for _ in run_dir.glob("brain/function/*"))
    with (
        cluster(workers=workers, scheduler=scheduler, cpu_seconds=seconds),
        warnings.catch_warnings(action="ignore", category=SkippedWarning),
    ):
        archive = import_polyworld(run_dir, out, passive_of=passive_of, overwrite=overwrite)
    click.echo(f"Imported {archive.sizes['agent']:,} agents into {out}.")
    for note in archive.attrs["notes"].splitlines():
        click.echo(note, err=True)
    damage = [text for text in archive["skipped"].to_numpy() if text]
    for text in damage[:_DAMAGE_SHOWN]:
        click.echo(f"Not read whole: {text}.", err=True)
    if len(damage) > _DAMAGE_SHOWN:
        more = len(damage) - _DAMAGE_SHOWN
        click.echo(f"The archive's variable 'skipped' lists {more:,} more agents.", err=True)
