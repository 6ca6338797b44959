"""``lesionlab evolve``."""

import click

from lesionlab.cli.evolve_ecology import ecology_command
from lesionlab.cli.evolve_forager import forager_command


@click.group(commands=[forager_command, ecology_command])
def evolve_command() -> None:
    """Evolve agents into an archive."""
