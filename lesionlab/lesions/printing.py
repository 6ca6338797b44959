"""One agent's results as text and tables for people to read."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.fca.readings import interactions, localisation, specialisation
from lesionlab.lesions.shapley.values import shapley

_NO_SKILL = 0.95
_ELEMENT_COLUMNS = {
    "contribution": "contribution",
    "se": "contribution_se",
    "low": "contribution_low",
    "high": "contribution_high",
    "net": "net_contribution",
    "corrected": "corrected_contribution",
    "shapley": "shapley",
    "specialisation": "specialisation",
}
_COMPOUND_COLUMNS = {
    "contribution": "compound_contribution",
    "se": "compound_se",
    "low": "compound_low",
    "high": "compound_high",
    "selected": "selection_frequency",
}


def with_shapley(fit: xr.Dataset, table: xr.Dataset, seed: int) -> xr.Dataset:
    """The fit with the table's Shapley values, or with the reason why there are none."""
    try:
        values = shapley(table, seed=seed)
    except UndefinedError as error:
        return fit.assign(shapley_status=str(error))
    return fit.assign(shapley=values.rename(status="shapley_status"))


def tabulate(fit: xr.Dataset) -> tuple[str, pd.DataFrame, list[str]]:
    """Each task's results as text, all of them as one table, and why any are missing."""
    fit = fit.assign(localisation=localisation(fit))
    if fit.sizes.get("task", 1) > 1:
        fit["specialisation"] = specialisation(fit)
    lines, frames, failures = [], [], []
    for task in fit["task"].values if "task" in fit.dims else [None]:
        one = fit if task is None else fit.sel(task=task)
        if one["status"].item() != "ok":
            failures.append(f"{task}: {one['status'].item()}")
            continue
        if "shapley_status" in one and (reason := one["shapley_status"].item()) != "ok":
            failures.append(f"No Shapley values{'' if task is None else f' for {task}'}: {reason}")
        frame = _rows(one)
        printed = frame.to_string(index=False, na_rep="", float_format="{:z.4f}".format)
        lines += ["" if task is None else f"\nTask: {task}", printed, "", *_remarks(one)]
        if task is not None:
            frame.insert(0, "task", task)
        extras = [name for name in ("shapley_method", "nmse", "cv_nmse") if name in one]
        frames.append(frame.assign(**{name: one[name].item() for name in extras}))
    return "\n".join(lines), pd.concat(frames or [pd.DataFrame()], ignore_index=True), failures


def list_lesions(masks: xr.DataArray) -> str:
    """The lesioned elements of each suggested configuration, a line for each."""
    lines = ["\nLesion these next:" if len(masks) else "\nEvery configuration has been run."]
    for number, mask in enumerate(masks.values, 1):
        names = masks["element"].values[mask == 0].astype(str)
        lines.append(f"{number:3}. {', '.join(names) or '(nothing)'}")
    return "\n".join(lines)


def _remarks(fit: xr.Dataset) -> Iterator[str]:
    yield (
        f"Normalised MSE: {fit['nmse']:.3g} fitted, {fit['cv_nmse']:.3g} held out, on "
        f"{fit['n_configurations']:,.0f} distinct configurations.\n"
        f"Effective elements: {fit['effective_elements']:.1f}. "
        f"Localisation: {fit['localisation']:.2f}."
    )
    if "contribution_low" in fit:
        yield "low and high are 95% bootstrap limits."
    if "slot" in fit.dims and fit["compound_contribution"].count():
        yield "net is an element's importance with its compounds; corrected is the paper's."
    if "shapley" in fit and fit["shapley"].count():
        yield f"The Shapley values are {fit['shapley_method'].item()}."
    if fit["cv_nmse"] > _NO_SKILL:
        yield "This fit predicts new rows no better than their mean: do not rely on it."


def _rows(fit: xr.Dataset) -> pd.DataFrame:
    """A row for each element and then each compound, with the columns that the fit can fill."""
    labels = fit["element"].values.astype(str)
    frame = _columns(fit, _ELEMENT_COLUMNS, list(labels))
    if "slot" not in fit.dims or not fit["compound_contribution"].count():
        return frame.drop(columns=["net", "corrected"])
    types = interactions(fit)["interaction_type"].values
    fit = fit.dropna("slot", subset=["compound_contribution"])
    members = [(row == 1).nonzero()[0] for row in fit["compound_member"].values]
    compounds = _columns(fit, _COMPOUND_COLUMNS, [" & ".join(labels[each]) for each in members])
    compounds["interaction"] = [
        "; ".join(f"{labels[i]} {types[i, j]}" for i, j in (each, each[::-1]) if types[i, j])
        or "too weak to type"
        if len(each) == 2
        else ""
        for each in members
    ]
    return pd.concat([frame, compounds], ignore_index=True)


def _columns(fit: xr.Dataset, names: dict[str, str], labels: list[str]) -> pd.DataFrame:
    values = {column: fit[name].values for column, name in names.items() if name in fit}
    return pd.DataFrame({"element": labels, **values})
