"""``lesionlab report``."""

import click

from lesionlab.cli.options import overwrite_option


@click.command()
@click.argument("results")
@click.option("--out", required=True, metavar="REPORT.html", help="The page to write.")
@overwrite_option
def report_command(results: str, out: str, overwrite: bool) -> None:
    """Write one self-contained page of RESULTS: figures, tables, methods and settings."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.reporting.page import report

    with cluster(workers=0):
        click.echo(f"Wrote {report(results, out, overwrite=overwrite)}.")
