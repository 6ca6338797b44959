"""``lesionlab fca``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from lesionlab.cli.options import overwrite_option, seed_option
from lesionlab.core.errors import InputError, UndefinedError
from lesionlab.core.files import refuse_existing, replacing
from lesionlab.lesions.options import SELECTIONS

if TYPE_CHECKING:
    import xarray as xr

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(path_type=Path)
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_NO_SKILL = 0.95


def _count_or_word(value: str) -> int | str:
    return int(value) if value.isdecimal() else value


@click.command()
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--ones",
    type=click.Choice(["intact", "lesioned"]),
    help="What 1, or 100%, means in TABLE. Required for a file.",
)
@click.option("--performance", metavar="COLUMN", multiple=True, help="The score. Repeat for tasks.")
@click.option("--scores", type=_INPUT, help="A second file that holds the scores.")
@click.option("--deficit", is_flag=True, help="Higher scores are worse.")
@click.option("--elements", metavar="COLUMN", multiple=True, help="An element. Repeat for each.")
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
    "--resamples", default=200, show_default=True, help="For 95% bootstrap intervals; 0 skips them."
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

    names = ("order", "compounds", "selection", "target_error", "seed")
    options = {name: reading.pop(name) for name in names}
    _check_outputs(out, plot, overwrite, inputs=[table, reading["scores"]])
    data = _read_store(table, reading) if table.is_dir() else _read_file(table, reading)
    if suggest is not None:
        if out or plot:
            raise InputError("--suggest only prints. Leave out --out and --plot.")
        _print_suggestions(data, ll.suggest_lesions(data, suggest, **options))
        return

    if resamples > 0 and options["order"] > 1:
        click.echo(
            f"Selecting compounds in each of {resamples:,} resamples, which can take a while. "
            "--resamples 0 skips them.",
            err=True,
        )
    if resamples:
        fit = ll.uncertainty(data, resamples=resamples, **options)
    else:
        fit = ll.fca(data, **options).assign(cv_nmse=ll.cross_validate(data, **options)["cv_nmse"])
    missing = _add_shapley(fit, data, options["seed"]) if shapley else []
    failures = _report(fit, out, overwrite)
    if plot and len(failures) < fit["status"].size:
        from lesionlab.plots.files import save_contributions

        click.echo(f"Wrote {save_contributions(fit, plot, overwrite=overwrite)}.")
    if failures or missing:
        raise InputError("\n".join([*failures, *missing]))


def _add_shapley(fit: "xr.Dataset", data: "xr.Dataset", seed: int) -> list[str]:
    """Returns why any fitted task has no values. Its contributions are still worth reporting."""
    import lesionlab as ll

    try:
        values = ll.shapley(data, seed=seed)
    except UndefinedError as error:
        return [f"No Shapley values: {error}"]
    fit["shapley"] = values.drop_vars("status")
    if "task" not in fit.dims:
        return []
    reasons = values["status"].to_series()[fit["status"].values == "ok"]
    return [f"No Shapley values for {task}: {why}" for task, why in reasons.items() if why != "ok"]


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


def _read_store(path: Path, reading: dict[str, Any]) -> "xr.Dataset":
    import lesionlab as ll

    source = click.get_current_context().get_parameter_source
    if given := [name for name in reading if source(name) is not ParameterSource.DEFAULT]:
        raise InputError(f"--{given[0]} is for files, and {path} is a store. Leave it out.")
    store = ll.open_archive(path)
    if not {"intact", "performance"} <= set(store.data_vars):
        raise InputError(
            f"{path} holds no lesion experiments. Make some with `lesionlab lesion` or run_lesions."
        )
    if (agents := store.sizes.get("agent", 1)) != 1:
        raise InputError(
            f"{path} holds {agents:,} agents, and this command fits one. Lesion a single agent, or "
            "fit them all in Python with fca(open_archive(path))."
        )
    data = store[["intact", "performance"]].isel(agent=0, missing_dims="ignore").compute()
    data = data.dropna("element", how="all", subset=["intact"])
    click.echo(f"Read {_size(data)}.")
    return data


def _read_file(path: Path, reading: dict[str, Any]) -> "xr.Dataset":
    import lesionlab as ll

    if reading["ones"] is None:
        raise click.UsageError(f"Say what 1 means in {path}: --ones intact or --ones lesioned.")
    data = ll.read_lesion_table(path, **reading)
    click.echo(_describe_file(data))
    return data


def _size(data: "xr.Dataset") -> str:
    return f"{data.sizes['configuration']:,} rows of {data.sizes['element']:,} elements"


def _describe_file(data: "xr.Dataset") -> str:
    read = json.loads(data.attrs["arguments"])
    better = "lower" if read["deficit"] else "higher"
    lines = [
        f"Read {_size(data)}, where {'100%' if read['percent'] else '1'} is {read['ones']}.",
        f"Score: {data.attrs['score_columns']} ({better} is better).",
    ]
    if data.attrs["ignored_columns"]:
        lines.append(f"Columns not used: {data.attrs['ignored_columns']}.")
    if data.attrs["dropped_rows"]:
        lines.append(f"Rows dropped for a missing value: {data.attrs['dropped_rows']:,}.")
    if gaps := int(data["performance"].isnull().sum()):
        lines.append(f"Scores missing from single tasks, and left out of them: {gaps:,}.")
    return "\n".join(lines)


def _print_suggestions(data: "xr.Dataset", masks: "xr.DataArray") -> None:
    click.echo("\nLesion these next:" if len(masks) else "\nEvery configuration has been run.")
    for number, mask in enumerate(masks.values, 1):
        names = data["element"].values[mask == 0].astype(str)
        click.echo(f"{number:3}. {', '.join(names) or '(nothing)'}")


def _report(fit: "xr.Dataset", out: Path | None, overwrite: bool) -> list[str]:
    """Print and save each task's table. Returns why the others have none."""
    import pandas as pd

    from lesionlab.core.spreadsheet import as_text
    from lesionlab.lesions.readings import localisation, specialisation
    from lesionlab.lesions.tabulation import tabulate

    fit = fit.assign(localisation=localisation(fit))
    several = "task" in fit.dims
    if fit.sizes.get("task", 1) > 1:
        fit["specialisation"] = specialisation(fit)
    frames, failures = [], []
    for task in fit["task"].values if several else [None]:
        one = fit.sel(task=task) if several else fit
        if one["status"].item() != "ok":
            failures.append(f"{task}: {one['status'].item()}")
            continue
        frame = tabulate(one)
        click.echo(f"\nTask: {task}" if several else "")
        click.echo(frame.to_string(index=False, na_rep="", float_format=_four_places))
        click.echo(_describe_fit(one))
        if several:
            frame.insert(0, "task", task)
        extras = [name for name in ("shapley_method", "nmse", "cv_nmse") if name in one]
        frames.append(frame.assign(**{name: one[name].item() for name in extras}))
    if out and frames:
        with replacing(out, overwrite=overwrite) as temporary:
            separator = _SEPARATORS[out.suffix.lower()]
            as_text(pd.concat(frames, ignore_index=True)).to_csv(
                temporary, sep=separator, index=False
            )
        click.echo(f"Wrote {out}.")
    return failures


def _four_places(value: float) -> str:
    return f"{value:z.4f}"


def _describe_fit(fit: "xr.Dataset") -> str:
    lines = [
        "",
        f"Normalised MSE: {fit['nmse']:.3g} fitted, {fit['cv_nmse']:.3g} held out, on "
        f"{fit['n_configurations']:,.0f} distinct configurations.",
        f"Effective elements: {fit['effective_elements']:.1f}. "
        f"Localisation: {fit['localisation']:.2f}.",
    ]
    if "contribution_low" in fit:
        lines.append("low and high are 95% bootstrap limits.")
    if "slot" in fit.dims and fit["compound_contribution"].count():
        lines.append("net is an element's importance with its compounds; corrected is the paper's.")
    if "shapley" in fit and fit["shapley"].count():
        lines.append(f"The Shapley values are {fit['shapley_method'].item()}.")
    if fit["cv_nmse"] > _NO_SKILL:
        lines.append("This fit predicts new rows no better than their mean: do not rely on it.")
    return "\n".join(lines)
