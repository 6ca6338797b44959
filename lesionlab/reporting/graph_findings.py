"""How the agents' graphs stand against chance. Agents are related, so this is only described."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import xarray as xr

from lesionlab.core.aliases import Floats
from lesionlab.core.errors import UndefinedError
from lesionlab.plots import style
from lesionlab.plots.courses import MAIN_MEASURES
from lesionlab.plots.stores import Store
from lesionlab.reporting.evidence import DESCRIBED, Finding

_N_TESTS = (len(MAIN_MEASURES) + 1) * len(style.NETWORK_COLOURS)


class _Excess(NamedTuple):
    distance: float
    quantity: str
    network: str
    mean: float
    chance: float


def graph_findings(store: Store) -> Iterator[Finding]:
    if "topology" not in store.analyses:
        return
    with suppress(UndefinedError):
        results = store.following.measures("topology")
        if one := _clearest(results, {"overlap": "overlap_chance"}):
            yield Finding(
                f"In the average agent, {one.mean:.0%} of the {one.network} links inferred from "
                f"activity are synapses, against {one.chance:.0%} by chance.",
                "overlap",
            )
        if one := _clearest(results, {name: f"null_{name}" for name in MAIN_MEASURES}):
            yield Finding(
                f"In the average agent, {one.quantity} of the {one.network} network is "
                f"{style.number(one.mean)}, against {style.number(one.chance)} in null graphs. "
                "This describes these agents, and is not a test.",
                "normalised",
            )


def _clearest(results: xr.Dataset, chances: dict[str, str]) -> _Excess | None:
    """The measure and network that stand furthest from their chance level, if any stands out."""
    found = []
    for name, chance in chances.items():
        for network in results["network"].values if chance in results else ():
            both = results[[name, chance]].sel(network=network).to_dataarray().values.reshape(2, -1)
            both = both[:, np.isfinite(both).all(axis=0)]
            if _stands_out(excess := both[0] - both[1]):
                distance = abs(excess.mean()) / (excess.std() + 1e-9)
                words = style.quantity(results[name]), style.series_name(network)
                found.append(_Excess(distance, *words, *both.mean(axis=1)))
    return max(found, default=None)


def _stands_out(excess: Floats) -> bool:
    """Whether more agents are on one side of chance than luck would put unrelated ones."""
    from scipy.special import bdtr

    most = max((excess > 0).sum(), (excess < 0).sum())
    p_value = 2 * bdtr(excess.size - most, max(excess.size, 1), 0.5)
    return bool(p_value * _N_TESTS < DESCRIBED and abs(excess.mean()) > excess.std())
