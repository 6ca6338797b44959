"""How often each default test errs and each interval covers, over simulated studies.

A topic is a module of this folder with a function ``calibration(studies)`` that yields `Row`s.
Each is run and renewed alone, as some take minutes.
"""

import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple

import click

PAGE = Path(__file__).parents[2] / "docs" / "methods" / "calibration.md"
STUDIES = 200
MOST_FALSE_POSITIVES = 0.08
LEAST_COVERAGE = 0.9
TOPICS = {
    "lesion_errors": "Lesion tables",
    "sampled_scores": "Scores that are sampled",
    "links": "Links and labels",
    "direct": "Direct links",
    "estimators": "Estimators and synergy",
    "trends": "Trends over evolution",
    "findings": "The report's findings",
}
_HEADER = (
    "| Test or interval | Data | Studies | False positives | Coverage | Power |\n" + "|---" * 6
)


class Row(NamedTuple):
    """One default test at 5%, or one 95% interval, on one kind of data."""

    method: str  # Such as "`compare`: `p_value`".
    data: str  # A few words.
    studies: int
    kind: Literal["false positives", "coverage"]
    rate: float
    power: float | None = None  # How often a planted effect is found in data of the same kind.

    @property
    def holds(self) -> bool:
        if self.kind == "coverage":
            return self.rate >= LEAST_COVERAGE
        return self.rate <= MOST_FALSE_POSITIVES

    def __str__(self) -> str:
        rate = f"{self.rate:.1%}" if self.holds else f"**{self.rate:.1%}**"
        rates = ["", rate] if self.kind == "coverage" else [rate, ""]
        power = "" if self.power is None else f"{self.power:.0%}"
        return f"| {' | '.join([self.method, self.data, f'{self.studies:,}', *rates, power])} |"


def with_section(page: str, title: str, rows: list[Row]) -> str:
    """The page with these rows in place of the table under a heading."""
    table = "\n".join([_HEADER + "|", *map(str, rows)]) + "\n"
    old = re.compile(rf"(^## {re.escape(title)}\n(?:(?!\||## ).*\n)*)(?:\|.*\n)+", re.MULTILINE)
    if not old.search(page):
        return f"{page}\n## {title}\n\n{table}"
    return old.sub(lambda found: found[1] + table, page)


@click.command(help=__doc__)
@click.argument("topics", nargs=-1)
@click.option("--studies", default=STUDIES, show_default=True, help="For each row.")
@click.option("--write", is_flag=True, help="Renew the topics' tables in the manual.")
def main(topics: tuple[str, ...], studies: int, write: bool) -> None:
    if write and studies < STUDIES:
        raise click.UsageError(f"The manual's figures need at least {STUDIES} studies.")
    if write and (unknown := set(topics) - set(TOPICS)):
        raise click.UsageError(f"Give {unknown.pop()} a heading in TOPICS first.")
    all_hold = True
    for topic in topics or TOPICS:
        click.echo(f"\n## {TOPICS.get(topic, topic)}\n\n{_HEADER}|")
        rows = []
        for row in import_module(f"scripts.checks.{topic}").calibration(studies):
            click.echo(row)
            rows.append(row)
        all_hold &= all(row.holds for row in rows)
        if write:
            PAGE.write_text(with_section(PAGE.read_text("utf-8"), TOPICS[topic], rows), "utf-8")
    sys.exit(not all_hold)


if __name__ == "__main__":
    main()
