"""The methods text, written from the arguments that the results record."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import xarray as xr

import lesionlab as ll
from lesionlab.core.errors import UndefinedError
from lesionlab.plots.following import ALL_RUNS
from lesionlab.plots.stores import Store
from lesionlab.plots.style import count, listed
from lesionlab.trends.averages import DEFAULT_WINDOWS
from lesionlab.trends.measures import positions

Arguments = Mapping[str, Any]

# A work is listed if the text holds its key.
REFERENCES = {
    "Fagiolo 2007": "Fagiolo (2007). Clustering in complex directed networks. "
    "Physical Review E 76, 026107.",
    "Kraskov et al. 2004": "Kraskov, Stögbauer and Grassberger (2004). Estimating mutual "
    "information.",
    "Leicht and Newman 2008": "Leicht and Newman (2008). Community structure in directed networks. "
    "Physical Review Letters 100, 118703.",
    "Lizier et al. 2009": "Lizier, Piraveenan, Pradhana, Prokopenko and Yaeger (2009). Functional "
    "and structural topologies in evolved neural networks. European Conference on Artificial Life.",
    "Newman 2003": "Newman (2003). Mixing patterns in networks. Physical Review E 67, 026126.",
    "Schreiber 2000": "Schreiber (2000). Measuring information transfer. "
    "Physical Review Letters 85, 461-464.",
    "Segev et al. 2003": "Segev, Aharonov, Meilijson and Ruppin (2003). High-dimensional analysis "
    "of evolutionary autonomous agents. Artificial Life 9(1).",
    "Shapley 1953": "Shapley (1953). A value for n-person games. "
    "Princeton University Press, 307-318.",
    "Traag et al. 2019": "Traag, Waltman and van Eck (2019). From Louvain to Leiden: guaranteeing "
    "well-connected communities. Scientific Reports 9, 5233.",
    "Williams and Beer 2010": "Williams and Beer (2010). Nonnegative decomposition of multivariate "
    "information. arXiv:1004.2515.",
    "Yaeger 1994": "Yaeger (1994). Computational genetics, physiology, metabolism, neural systems, "
    "learning, vision and behavior, or Polyworld: life in a new context. "
    "Artificial Life III, 263-298.",
    "Yaeger et al. 2008": "Yaeger, Griffith and Sporns (2008). Passive and driven trends in the "
    "evolution of complexity. Artificial Life XI, 725-732.",
}
_MODELS = {
    "forager": "lesionlab's forager world (after Segev et al. 2003)",
    "ecology": "lesionlab's ecology (after Yaeger 1994)",
    "polyworld": "Polyworld (Yaeger 1994)",
}
_CORRECTIONS = {
    "max": "corrected by the maximum statistic",
    "fdr": "with the false discovery rate controlled",
    None: "with no correction for the number of links",
}


def methods(store: Store) -> list[str]:
    """Paragraphs on the data, on estimates of information, on each analysis, and on statistics."""
    used = {
        analysis: _held(store.results(analysis)) | store.arguments(analysis)
        for analysis in _WRITERS
        if analysis in store.analyses and _has_values(store, analysis)
    }
    informed: list[str] = [name for name in ("information", "views") if name in used]
    if {"mi", "te"} & set(used.get("topology", {}).get("networks", ())):
        informed.append("topology")
    estimates = positions(" ".join(_estimates(used[name])) for name in informed)
    paragraphs = [
        " ".join(_data(store)),
        *(
            f"For {listed(informed[at] for at in users)}: {text}" if len(estimates) > 1 else text
            for text, users in estimates.items()
        ),
        *(" ".join(_WRITERS[analysis](arguments)) for analysis, arguments in used.items()),
    ]
    if store.following.keys:
        paragraphs.append(" ".join(_statistics(store)))
    return paragraphs


def cited(paragraphs: list[str]) -> list[str]:
    return [work for key, work in REFERENCES.items() if any(key in text for text in paragraphs)]


def _has_values(store: Store, analysis: str) -> bool:
    """Every analysis is tried on a lesion table, and some have no answer."""
    if not store.is_table or analysis == "fca":
        return True
    return any(one.count() for one in store.results(analysis).values() if one.dtype.kind == "f")


def _held(results: xr.Dataset) -> dict[str, Any]:
    labels = {f"{dim}s": list(results.indexes.get(dim, ())) for dim in ("network", "covariate")}
    return labels | {"variables": list(results)}


def _data(store: Store) -> Iterator[str]:
    if store.is_table:
        yield f"We analysed one table of lesions with lesionlab {ll.__version__}."
        return
    models = Counter(facts.get("model") for facts in store.runs.values())
    sources = [
        f"{count(n, 'run')} of {_MODELS.get(str(model), model)}" if model else count(n, "run")
        for model, n in models.items()
    ]
    arguments = json.loads(store.attrs["arguments"])
    yield (
        f"We analysed {' and '.join(sources)} with lesionlab {store.attrs['version']}, "
        f"with the seed {arguments['seed']}."
    )
    if passive := sum(map(store.is_passive, store.runs)):
        yield (
            f"In {count(passive, 'passive run')}, births and deaths followed the schedule of a "
            "driven run, with parents and victims chosen at random (Yaeger et al. 2008)."
        )
    if arguments["every"] > 1:
        yield f"Activity and wiring were analysed for one recorded agent in {arguments['every']}."
    if others := [name for name in store.analyses if name not in (*_WRITERS, "agents")]:
        yield f"The arguments of further analyses ({', '.join(others)}) are listed under Settings."


def _is_whitened(used: Arguments) -> bool:
    """Whether links were tested on three levels of each neuron's fluctuations."""
    is_tested = used.get("rule") in ("significance", "conditional") and used.get("whiten", False)
    return is_tested and used["binning"] == "quantile" and isinstance(used["bins"], int)


def _estimates(used: Arguments) -> Iterator[str]:
    bins = used["bins"]
    if used["estimator"] == "gaussian":
        yield "Information was estimated from covariances, as if activations were Gaussian."
    elif used["estimator"] == "copula":
        yield "Information was estimated from the covariances of activations' normal scores."
    elif used["estimator"] == "ksg":
        yield "Information was estimated from nearest neighbours (Kraskov et al. 2004)."
    elif _is_whitened(used):
        yield "Each neuron's fluctuations were cut at their quartiles into three levels."
    elif bins is None:
        yield "Each distinct activation was taken as a symbol."
    elif isinstance(bins, list):
        yield f"Activations were binned at the edges {', '.join(f'{edge:g}' for edge in bins)}."
    else:
        equal = "width over its range" if used["binning"] == "width" else "frequency"
        yield f"Each neuron's activation was put into at most {bins} bins of equal {equal}."
    inputs = "" if used["input_lag"] is None else f" ({used['input_lag']} from input neurons)"
    if not inputs and used.get("recipe") != "paper":
        inputs = ", adjusted by a neuron's own lag where the archive records one"
    yield (
        f"Transfer entropy (Schreiber 2000) had a history of {count(used['history'], 'step')} "
        f"and a lag of {used['lag']}{inputs}."
    )


def _links(used: Arguments) -> Iterator[str]:
    rule = used["rule"]
    if rule in ("significance", "conditional"):
        surrogates = f"{used['surrogates'] or 'at least 99'} surrogates"
        against = surrogates if used["test"] == "surrogates" else "the chi-square distribution"
        correction = _CORRECTIONS.get(used["correction"], f"corrected by {used['correction']}")
        chosen = f"those significant at {used['alpha']:g} against {against}, {correction}"
    elif rule == "match-wiring":
        chosen = "the strongest, in the proportion that the wiring has (Lizier et al. 2009)"
    elif rule == "density":
        chosen = f"the strongest {100 * used['density']:g}% of the candidates"
    else:
        chosen = f"those above {used['threshold']:g} bits"
    values = "bias-corrected " if used["corrected"] else ""
    yield f"Links of {values}mutual information and transfer entropy were {chosen}."
    if _is_whitened(used):
        yield (
            "The test took each neuron's activity less its time course and what its own past "
            "predicts. Surrogates exchanged trials of one class, or rotated stretches of a life."
        )
    if rule == "conditional":
        yield "The transfer entropy network kept only links that other sources do not explain."


def _candidates(used: Arguments) -> Iterator[str]:
    if "direct" in used["networks"]:
        yield (
            "A direct link joined a source to a target if it helped to predict that target given "
            f"all other neurons, at any of {count(used['max_lag'], 'lag')}, at the "
            f"{used['alpha']:g} level."
        )
    if used.get("stretch") == "matched":
        yield "If lives changed in length over time, they were cut to one distribution of lengths."
    elif used.get("stretch"):
        yield f"Links were inferred from the first {used['stretch']} steps of each life."
    if used["nodes"] == "processing":
        yield "Input neurons were left out."
    elif used["recipe"] == "paper":
        yield "All pairs of neurons were candidates, including links into input neurons."
    else:
        yield "Where roles were known, no link could end at an input neuron."


def _topology(used: Arguments) -> Iterator[str]:
    if {"mi", "te"} & set(used["networks"]):
        yield from _links(used)
    if set(used["networks"]) - {"structural"}:
        yield from _candidates(used)
    pooled = ", pooled over both ends" if used["pooled"] else ""
    kind = "binary, but for the weighted wiring," if used.get("weighted") else "binary,"
    ends = " and ".join(f"{end}-degree" for end in used["assortativity"].split("_"))
    yield (
        f"Graphs were {kind} without self-loops. We measured assortativity (Newman 2003; between "
        f"{ends} if directed{pooled}), clustering (Fagiolo "
        "2007), efficiency (the mean of 1 / distance), and modularity (Leicht and Newman 2008) as "
        f"found by the Leiden method (Traag et al. 2019) from {count(used['starts'], 'start')}, "
        "fine-tuned by moves of single nodes."
    )
    if used["nulls"]:
        kept = "degrees" if used["null_model"] == "degree" else used["null_model"]
        yield f"Each graph was set against {count(used['nulls'], 'random graph')} of equal {kept}."


def _information(used: Arguments) -> Iterator[str]:
    span = f"the first {used['window']} steps" if used["window"] else "the whole"
    corrected = "were" if used["corrected"] else "were not"
    yield (
        "Mean entropy, storage, mutual information and transfer entropy, and neural complexity "
        f"(Yaeger et al. 2008), were measured over {span} of each life of at least "
        f"{used['min_steps']} steps, and {corrected} corrected for its length."
    )
    if used["corrected"]:
        stretch = used["window"] or used["min_steps"]
        yield (
            f"To that end, they were averaged over stretches of {stretch} steps, less chance, and "
            "transfer entropy took no more bins than a stretch can fill."
        )


def _synergy(used: Arguments) -> Iterator[str]:
    measure = "Williams and Beer 2010" if used["redundancy"] == "imin" else "least information"
    yield (
        f"Information was decomposed in every triplet of neurons ({measure}), on up to 16 "
        f"stretches of {used['stretch']} samples, less the same with the target run backwards."
    )


def _fca(used: Arguments) -> Iterator[str]:
    solver = "the paper's solver, in ten runs" if used["recipe"] == "paper" else "a monotone spline"
    yield (
        "Contributions were fitted by Functional Contribution Analysis (Segev et al. 2003) of "
        f"order {used['order']}, with {solver}."
    )
    if "cv_nmse" in used["variables"] and used["recipe"] != "paper":
        yield (
            "Each fit was scored on lesions that it had not seen, beside a curve through the size "
            "of the lesion alone. A fit that did not beat chance has no contributions."
        )
    if used["covariates"]:
        yield f"Performance was adjusted for {listed(used['covariates'])}."
    number = used["compounds"]
    if used["order"] > 1 and number == "all":
        yield "All compounds were included."
    elif used["order"] > 1:
        until = "while cross-validated error fell" if number == "auto" else f"up to {number}"
        target = used["target_error"]
        stop = f", or until the normalised error reached {target:g}" if target else ""
        yield f"Compounds were added by the method “{used['selection']}”, {until}{stop}."


def _uncertainty(used: Arguments) -> Iterator[str]:
    yield (
        f"Intervals of contributions at order {used['order']} are {100 * used['confidence']:g}% "
        f"bootstrap intervals from {count(used['resamples'], 'resample')} of the configurations."
    )


def _shapley(_: Arguments) -> Iterator[str]:
    yield (
        "Shapley values (Shapley 1953) are exact for tables that hold every configuration, and "
        "estimated from a model of the table for the others."
    )


def _lesion_effects(_: Arguments) -> Iterator[str]:
    yield "The loss to a single lesion is the intact score less that without the one element."


def _robustness(_: Arguments) -> Iterator[str]:
    yield (
        "Robustness is the area under mean performance against the number of elements lesioned, "
        "on a scale from all lesioned (0) to intact (1)."
    )


def _views(used: Arguments) -> Iterator[str]:
    corrected = "bias-corrected " if used["corrected"] else ""
    target = "contributions" if used["signed"] else "sizes of the contributions"
    yield (
        "For each agent, we took Spearman's correlation between the elements' weights, centrality "
        f"or {corrected}information and the {target}. Where weights "
        f"have stages, they were those of the stage “{used['stage']}”."
    )


def _statistics(store: Store) -> Iterator[str]:
    def is_tested(tests: xr.Dataset) -> bool:
        return any(one.sel(statistic="p_value").count() for one in tests.values())

    following = store.following
    if not is_tested(following.slopes):
        yield "The agents of a run are related, so without replicate runs no trend was tested."
    else:
        pooled = ", and all runs together," if ALL_RUNS in following.slopes["group"] else ""
        yield (
            f"Agents were averaged over up to {DEFAULT_WINDOWS} equal windows of their time of "
            "birth, and a slope was fitted to each run. The slopes of each condition of several "
            f"runs{pooled} were given a t-test, and also set against random walks with the steps "
            "that the runs showed. The larger p counted, with Holm's correction over all slopes."
        )
    with suppress(UndefinedError):
        if is_tested(following.differences):
            by = following.compared_by
            yield (
                f"Runs were compared {'with their twins' if by is None else f'by their {by}'} in "
                "one permutation test of whole runs, by the largest absolute t over all measures "
                "and windows. The windows were widened if need be to hold agents of each run."
            )


_WRITERS = {
    "fca": _fca,
    "uncertainty": _uncertainty,
    "shapley": _shapley,
    "lesion_effects": _lesion_effects,
    "robustness": _robustness,
    "topology": _topology,
    "information": _information,
    "synergy": _synergy,
    "views": _views,
}
