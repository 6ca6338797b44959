"""One agent's results as text and tables for people to read."""

from collections.abc import Iterator
from itertools import product

import pandas as pd
import xarray as xr

from lesionlab.lesions.fca.readings import interactions, localisation, specialisation
from lesionlab.lesions.per_table import held_out_errors
from lesionlab.mapping import OK

_ELEMENT_COLUMNS = {
    "contribution": "contribution",
    "se": "contribution_se",
    "low": "contribution_low",
    "high": "contribution_high",
    "p": "contribution_p_value",
    "lesioned": "n_lesioned",
    "net": "net_contribution",
    "corrected": "corrected_contribution",
    "shapley": "shapley",
    "shapley_se": "shapley_se",
    "specialisation": "specialisation",
}
_COMPOUND_COLUMNS = {
    "contribution": "compound_contribution",
    "se": "compound_se",
    "low": "compound_low",
    "high": "compound_high",
    "selected": "selection_frequency",
}
_MUCH_NOISE = 0.25
_SAVED = ("birth", "shapley_method", "nmse", "cv_nmse", "baseline_nmse", "fit_p_value")
_FORMATS = {"p": "{:.2g}".format, "lesioned": "{:.0f}".format}


def tabulate(fit: xr.Dataset) -> tuple[str, pd.DataFrame, list[str]]:
    """Each agent's and task's results as text, all as one table, and why any are missing."""
    fit = fit.assign(localisation=localisation(fit))
    if fit.sizes.get("task", 1) > 1:
        fit["specialisation"] = specialisation(fit)
    dims = [dim for dim in ("agent", "task") if dim in fit.dims]
    lines, frames, failures = [], [], []
    for labels in product(*(fit[dim].values for dim in dims)):
        where = dict(zip(dims, labels, strict=True))
        one, name = fit.sel(where), ", ".join(map(str, labels))
        failures += [f"{name}: {reason}" if name else reason for reason in _failures(one)]
        frame = _rows(one)
        if frame.empty:
            continue
        shown = frame.dropna(axis="columns", how="all")
        printed = shown.to_string(
            index=False, na_rep="", float_format="{:z.4f}".format, formatters=_FORMATS
        )
        lines += ["", *(f"{dim.title()}: {label}" for dim, label in where.items())]
        lines += [printed, "", *_remarks(one)]
        frame = frame.assign(**where, **{key: one[key].item() for key in _SAVED if key in one})
        frames.append(frame[[*dims, *frame.columns.drop(dims)]])
    return "\n".join(lines), pd.concat(frames or [pd.DataFrame()], ignore_index=True), failures


def _failures(fit: xr.Dataset) -> Iterator[str]:
    if (reason := fit["status"].item()) != OK:
        yield f"{reason} {held_out_errors(fit)}" if fit["cv_nmse"].notnull() else reason
    if "shapley_status" in fit and (reason := fit["shapley_status"].item()) != OK:
        yield f"No Shapley values: {reason}"


def list_lesions(masks: xr.DataArray) -> str:
    """The lesioned elements of each suggested configuration, a line for each."""
    lines = ["\nLesion these next:" if len(masks) else "\nEvery configuration has been run."]
    for number, mask in enumerate(masks.values, 1):
        names = masks["element"].values[mask == 0].astype(str)
        lines.append(f"{number:3}. {', '.join(names) or '(nothing)'}")
    return "\n".join(lines)


def _remarks(fit: xr.Dataset) -> Iterator[str]:
    if "shapley" in fit and fit["shapley"].count():
        yield f"The Shapley values are {fit['shapley_method'].item()}."
    if fit["status"] != OK:
        return
    yield held_out_errors(fit)
    rows = f"{fit['n_configurations']:,.0f} distinct configurations"
    if fit["fit_p_value"].notnull():
        yield f"Against chance, p = {max(fit['fit_p_value'].item(), 1e-300):.2g} on {rows}."
        yield "The column p is corrected over the elements; lesioned counts each one's rows."
    else:
        yield f"{rows} are too few to test: these values describe the table, noise and all."
    yield (
        f"Effective elements: {fit['effective_elements']:.1f}. "
        f"Localisation: {fit['localisation']:.2f}."
    )
    if fit["noise_share"] > _MUCH_NOISE:
        yield f"Up to {fit['noise_share']:.0%} of the contributions' sum is noise, which widens se."
    for name in fit["covariate"].values if "covariate_effect" in fit else []:
        one = fit.sel(covariate=name)
        yield f"Adjusted for {name}: {one['covariate_effect']:.3g} (se {one['covariate_se']:.2g})."
    if fit["contribution_low"].count():
        yield f"low and high are 95% {'bootstrap limits' if 'net_low' in fit else 'limits'}."
    if "slot" in fit.dims and fit["compound_contribution"].count():
        yield "net is an element's importance with its compounds; corrected is the paper's."


def _rows(fit: xr.Dataset) -> pd.DataFrame:
    """A row for each element and then each compound, with the columns that the fit can fill."""
    labels = fit["element"].values.astype(str)
    frame = _columns(fit, _ELEMENT_COLUMNS, list(labels))
    frame = frame.dropna(subset=frame.columns.intersection(["contribution", "shapley"]), how="all")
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
