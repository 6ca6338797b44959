"""One task's fit as a table for people to read."""

import pandas as pd
import xarray as xr

from lesionlab.lesions.readings import interactions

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


def tabulate(fit: xr.Dataset) -> pd.DataFrame:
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
