"""What the lesions of the last agent, and of its ancestors, show."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from lesionlab.core.errors import UndefinedError
from lesionlab.lesions.fca.options import ALPHA
from lesionlab.plots import canvas, style
from lesionlab.plots.history import ESSENTIAL, essential_since
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count, listed, number
from lesionlab.reporting.evidence import Finding, corrected, short_of
from lesionlab.trends.periods import births

_MOST_ELEMENTS = 3


def lesion_findings(store: Store, level: float) -> Iterator[Finding]:
    with suppress(UndefinedError):
        yield (found := _contributions(store, level))
        if found.positive:
            yield from _essentials(store, level)


def _contributions(store: Store, level: float) -> Finding:
    fit, run = store.examples.fit, store.examples.lesioned_runs[0]
    who = "the table" if store.is_table else "the last lesioned agent"
    who += f" of the run {run}" if len(store.runs) > 1 else ""
    if "task" in fit.coords:
        n_tasks = store.results("fca").sizes.get("task", 1)
        who += f", on the task {fit['task'].item()}"
        who += f" (the first of {n_tasks})" if n_tasks > 1 else ""
    status = str(np.ravel(fit["status"])[0]).rstrip(".")
    fit = canvas.mean_of_repeats(fit.drop_vars("status"))
    figure = "contributions" if store.is_table else "last-contributions"
    if fit["contribution"].count():
        text, positive = _largest(fit, level)
    else:
        text, positive = f"{status[0].lower()}{status[1:]}.", False
        if (p_value := float(fit.get("fit_p_value", np.nan))) > ALPHA:
            text += f" The test against chance gives {style.p_value_text(p_value)}."
        figure = "errors"
    if "baseline_nmse" in fit and not np.isnan(fit["cv_nmse"]):
        text += (
            f" The fit's held-out error is {fit['cv_nmse']:.2g}, against "
            f"{fit['baseline_nmse']:.2g} for the size of the lesion alone and 1 for guessing."
        )
    return Finding(f"In {who}, {text}", figure, positive)


def _largest(fit: xr.Dataset, level: float) -> tuple[str, bool]:
    """One test decides: that of the whole fit if it has compounds, or else those of elements."""
    values = fit["contribution"].to_series().dropna()
    p_values = fit.get("contribution_p_value", fit["contribution"] * np.nan).to_series()
    n_compounds = int(fit["compound_contribution"].count()) if "slot" in fit.dims else 0
    if n_compounds and (p_value := float(fit.get("fit_p_value", np.nan))) >= 0:
        subject, evidence = f"a fit with {count(n_compounds, 'compound')}", corrected(p_value)
        if p_value > level:
            return f"{subject} does not clearly beat chance ({evidence}).", False
        return (
            f"{subject} beats chance ({evidence}). The largest net contributions, whose sizes sum "
            f"to 1, are those of {_sized(_leading(fit['net_contribution'].to_series()))}."
        ), True
    if p_values.isna().all():
        largest = _sized(_leading(values))
        return f"the largest contributions are those of {largest}, but they have no test.", False
    clear = values[p_values[values.index] <= level]
    if clear.empty:
        least = p_values.min()
        text = f"no element's contribution clearly differs from 0 (least {corrected(least)})."
        return text + short_of(level, least, named(p_values.idxmin())), False
    leading = _leading(clear)
    bound = corrected(p_values[leading.index].max())
    return (
        f"{len(clear)} of {len(values)} elements {'has' if len(clear) == 1 else 'have'} a "
        f"contribution beyond chance, {'above all' if len(clear) > len(leading) else 'namely'} "
        f"{_sized(leading)}, with {bound if len(leading) == 1 else bound.replace('=', '≤')}. "
        "The sizes of all contributions sum to 1."
    ), True


def _leading(values: "pd.Series[float]") -> "pd.Series[float]":
    return values.loc[values.abs().nlargest(_MOST_ELEMENTS).index]


def _sized(values: "pd.Series[float]") -> str:
    return listed(f"{named(name)} ({number(round(value, 2))})" for name, value in values.items())


def named(element: object) -> str:
    """A label that cannot be taken for one of the sentence's numbers."""
    return str(element) if any(map(str.isalpha, str(element))) else f"element {element}"


def onsets(store: Store, run: str) -> dict[object, str]:
    """Along a run's line of descent, since when each element has been essential, in words."""
    effects = store.of_run("lesion_effects", run).sel(agent=store.examples.lines[run]).compute()
    birth = xr.DataArray(births(effects))
    return {
        element: f"{named(element)} from {style.moment(birth, time)}"
        for element, time in essential_since(effects).items()
    }


def _essentials(store: Store, level: float) -> Iterator[Finding]:
    run, fit = store.examples.lesioned_runs[0], store.examples.fit
    if run not in store.examples.lines or "contribution_p_value" not in fit:
        return
    # Among noisy scores some lesion always seems costly, so the fit's test must agree.
    p_values = fit["contribution_p_value"]
    clear = (p_values <= level).all([dim for dim in p_values.dims if dim != "element"]).to_series()
    since = onsets(store, run)
    if any(clear.get(element) for element in since):
        times = list(since.values())
        others = len(times) - _MOST_ELEMENTS
        yield Finding(
            f"That agent's line of descent has {count(len(times), 'essential element')}, "
            f"in that a single lesion costs at least {ESSENTIAL:.0%} of performance: "
            f"{listed(times[:_MOST_ELEMENTS] + ([count(others, 'other')] if others > 0 else []))}.",
            "descent",
        )
