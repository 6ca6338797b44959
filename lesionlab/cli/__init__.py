"""The ``lesionlab`` command: a thin layer over the public functions.

Command modules import nothing heavy until they run, so that ``--help`` answers at once.
"""

import atexit
import gc
import warnings
from typing import Any

import click

from lesionlab import __version__
from lesionlab.cli.analyse import analyse_command
from lesionlab.cli.demo import demo_command
from lesionlab.cli.evolve import evolve_command
from lesionlab.cli.export import export_command
from lesionlab.cli.fca import fca_command
from lesionlab.cli.import_polyworld import import_command
from lesionlab.cli.inspecting import info_command, repair_command, verify_command
from lesionlab.cli.lesion import lesion_command
from lesionlab.cli.plot import plot_command
from lesionlab.cli.report import report_command
from lesionlab.core.errors import LesionlabError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LesionlabError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except MemoryError as error:
            raise click.ClickException(f"The job ran out of memory. {error}") from None


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, name="lesionlab")
@click.version_option(__version__)
def main() -> None:
    """Lesion, information and topology analysis of evolved neural agents."""
    # Collections would take a tenth of the time of the imports, and as much again on the way out.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


main.add_command(analyse_command, "analyse")
main.add_command(demo_command, "demo")
main.add_command(evolve_command, "evolve")
main.add_command(export_command, "export")
main.add_command(fca_command, "fca")
main.add_command(import_command, "import")
main.add_command(info_command, "info")
main.add_command(lesion_command, "lesion")
main.add_command(plot_command, "plot")
main.add_command(repair_command, "repair")
main.add_command(report_command, "report")
main.add_command(verify_command, "verify")
