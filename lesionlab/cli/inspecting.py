"""``lesionlab info`` and ``lesionlab verify``."""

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
