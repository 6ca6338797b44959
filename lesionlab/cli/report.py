"""``lesionlab report``."""

import click

from lesionlab.cli.options import overwrite_option


@click.command()
@click.argument("results")
@click.option("--out", required=True, metavar="REPORT.html", help="The page to write.")
@click.option(
    "--by", metavar="NAME", help="The runs' attribute to compare them by. [default: condition]"
)
@overwrite_option
def report_command(results: str, out: str, by: str | None, overwrite: bool) -> None:
    """Write one self-contained page of RESULTS: findings, figures, tables and methods."""
    from lesionlab.batch.cluster import cluster
    from lesionlab.reporting.page import write_report

    with cluster(workers=0):
        findings = write_report(results, out, by=by, overwrite=overwrite)
    for finding in findings:
        click.echo(f"- {finding.text}")
    click.echo(f"Wrote {out}.")
