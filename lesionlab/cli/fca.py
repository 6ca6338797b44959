"""``lesionlab fca``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from lesionlab.cli.options import overwrite_option, seed_option
from lesionlab.core.errors import InputError
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.lesions.fca.options import SELECTIONS

if TYPE_CHECKING:
    import xarray as xr

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(path_type=Path)
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def _count_or_word(value: str) -> int | str:
    return int(value) if value.isdecimal() else value


@click.command()
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--ones",
    type=click.Choice(["intact", "lesioned"]),
    help="What 1, or 100%, means in TABLE. A file needs this or --intact.",
)
@click.option(
    "--intact",
    metavar="STATE",
    multiple=True,
    help="In place of --ones, for words or letters: the intact one. Once, or once an element.",
)
@click.option("--performance", metavar="COLUMN", multiple=True, help="The score. Repeat for tasks.")
@click.option("--scores", type=_INPUT, help="A second file that holds the scores.")
@click.option("--deficit", is_flag=True, help="Higher scores are worse.")
@click.option(
    "--elements",
    metavar="COLUMN",
    multiple=True,
    help="An element, or a pattern such as 'pos*'. Repeat for each.",
)
@click.option(
    "--configuration",
    metavar="COLUMN",
    help="One column that holds the whole mask: bits, letters or a list of names.",
)
@click.option(
    "--covariate",
    "covariates",
    metavar="COLUMN",
    multiple=True,
    help="Adjusted for, and not lesioned. Repeat for each.",
)
@click.option("--agent", metavar="COLUMN", help="Fit each agent that this column names alone.")
@click.option("--birth", metavar="COLUMN", help="Each agent's generation or time of birth.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Not an element. May be repeated.")
@click.option(
    "--percent/--fraction",
    default=None,
    help="Masks run to 100, or to 1. [default: by their values]",
)
@click.option("--sheet", help="The sheet, in a workbook with several.")
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, if it is unclear."
)
@click.option("--order", default=1, show_default=True, help="The most members of a compound.")
@click.option(
    "--compounds",
    type=_count_or_word,
    metavar="N|auto|all",
    default="auto",
    show_default=True,
    help="How many compounds to fit.",
)
@click.option(
    "--selection",
    type=click.Choice(SELECTIONS),
    default="score",
    show_default=True,
    help="How compounds are chosen.",
)
@click.option("--target-error", type=float, help="Stop adding compounds at this normalised error.")
@click.option(
    "--resamples", default=200, show_default=True, help="For bootstrap limits; 0 takes the fit's."
)
@click.option("--shapley", is_flag=True, help="Add Shapley values.")
@click.option(
    "--suggest", metavar="N", type=int, help="Print the N best configurations to run next."
)
@click.option("--out", type=_OUTPUT, help="Save the results as .csv or .tsv.")
@click.option("--plot", metavar="FIGURE", type=_OUTPUT, help="Draw them as .png, .pdf or .svg.")
@seed_option
@overwrite_option
def fca_command(
    table: Path,
    resamples: int,
    shapley: bool,
    suggest: int | None,
    out: Path | None,
    plot: Path | None,
    overwrite: bool,
    **reading: Any,
) -> None:
    """Fit each element's contribution to performance, from the lesion experiments in TABLE.

    TABLE is a CSV, TSV or Excel file with a row for each experiment and a column for each element.
    It may also be a store from run_lesions, or from `lesionlab lesion` with one agent.
    """
    import lesionlab as ll
    from lesionlab.core.spreadsheet import as_text
    from lesionlab.lesions.printing import list_lesions, tabulate

    names = ("order", "compounds", "selection", "target_error", "seed")
    options = {name: reading.pop(name) for name in names}
    _check_outputs(out, plot, overwrite, inputs=[table, reading["scores"]])
    data = _read(table, reading)
    if suggest is not None:
        if out or plot:
            raise InputError("--suggest only prints. Leave out --out and --plot.")
        click.echo(list_lesions(ll.suggest_lesions(data, suggest, **options)))
        return

    fit = _fit(data, resamples, shapley, options)
    text, frame, failures = tabulate(fit)
    click.echo(text)
    if out and len(frame):
        with replacing(out, overwrite=overwrite) as temporary:
            as_text(frame).to_csv(temporary, sep=_SEPARATORS[out.suffix.lower()], index=False)
        click.echo(f"Wrote {out}.")
    if plot and fit["contribution"].count():
        from lesionlab.plots.files import save_contributions

        click.echo(f"Wrote {save_contributions(fit, plot, overwrite=overwrite)}.")
    if failures:
        raise InputError("\n".join(failures))


def _fit(data: "xr.Dataset", resamples: int, shapley: bool, options: Any) -> "xr.Dataset":
    import lesionlab as ll

    if "agent" not in data.dims:  # As a batch of one, a fit that fails spares the Shapley values.
        return _fit(data.expand_dims("agent"), resamples, shapley, options).isel(agent=0, drop=True)
    if resamples:
        fit = ll.uncertainty(data, resamples=resamples, **options)
    else:
        fit = ll.fca(data, **options)
    if shapley:
        values = ll.shapley(data, seed=options["seed"]).rename(status="shapley_status")
        return fit.assign(values.reset_coords(["shapley_se", "shapley_method", "shapley_status"]))
    return fit


def _check_outputs(out: Path | None, plot: Path | None, overwrite: bool, inputs: list[Any]) -> None:
    if out:
        if out.suffix.lower() not in _SEPARATORS:
            raise InputError(f"Cannot save a table as {out}. End its name in .csv or .tsv.")
        if out.exists() and any(out.samefile(path) for path in inputs if path):
            raise InputError(f"{out} is the input. Choose another path for the results.")
        refuse_existing(out, overwrite=overwrite)
    if plot:
        from lesionlab.plots.files import check_figure_path

        check_figure_path(plot, overwrite=overwrite)


def _read(path: Path, reading: dict[str, Any]) -> "xr.Dataset":
    from lesionlab.readers.lesion_tables.reading import read_lesion_table
    from lesionlab.readers.lesion_tables.sources import describe, read_lesion_store

    context = click.get_current_context()
    flags = {option.name: option.opts[0] for option in context.command.params}
    source = context.get_parameter_source
    given = [flags[name] for name in reading if source(name) is not ParameterSource.DEFAULT]
    is_store = path.is_dir() or path.suffix == ".nc"
    if is_store and given:
        raise InputError(f"{given[0]} is for files, and {path} is a store. Leave it out.")
    if not is_store and not {"--ones", "--intact"}.intersection(given):
        raise click.UsageError(f"Say what 1 means in {path}: --ones intact or --ones lesioned.")
    data = read_lesion_store(path) if is_store else read_lesion_table(path, **reading)
    click.echo(describe(data))
    return data
