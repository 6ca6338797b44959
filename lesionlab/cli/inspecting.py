"""``lesionlab info``, ``verify`` and ``repair``."""

import click


@click.command()
@click.argument("store")
def info_command(store: str) -> None:
    """Describe an archive or a results store."""
    from lesionlab.batch.summary import describe

    click.echo(describe(store))


@click.command()
@click.argument("store")
def verify_command(store: str) -> None:
    """Check every chunk of a store. Fails if any is damaged, or the store is unfinished."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.batch.verification import verify

    with cluster(workers=0):
        result = verify(store)
    for fault in result.faults:
        click.echo(fault)
    if result.faults:
        raise click.ClickException(f"{store} has {len(result.faults):,} damaged file(s).")
    if not result.finished:
        raise click.ClickException(
            f"{store} is unfinished, though its {result.chunks:,} committed chunks are whole."
        )
    click.echo(f"{store} is whole: {result.chunks:,} chunks checked.")


@click.command()
@click.argument("store")
@click.option(
    "--keep-changes",
    is_flag=True,
    help="Take an archive as plain xarray reads it now, after you changed its values or rows.",
)
def repair_command(store: str, keep_changes: bool) -> None:
    """Mend a store after another program has edited it, and say what was done."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.batch.repairing import repair

    with cluster(workers=0):
        result = repair(store, keep_changes=keep_changes)
    for line in [*result.changes, *result.faults] or [f"{store} needs no repair."]:
        click.echo(line)
    if result.faults:
        raise click.ClickException(
            f"{len(result.faults):,} file(s) cannot be mended. Restore them from a copy or, if you "
            "changed their values on purpose, pass --keep-changes."
        )
