"""The methods text, written from the arguments that the results record."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from lesionlab.plots.stores import Store
from lesionlab.plots.style import count
from lesionlab.reporting.tables import FOLLOWED
from lesionlab.trends.averages import DEFAULT_WINDOWS
from lesionlab.trends.comparison import twins_of
from lesionlab.trends.measures import positions

Arguments = Mapping[str, Any]

# A work is listed if the text holds its key.
REFERENCES = {
    "Fagiolo 2007": "Fagiolo (2007). Clustering in complex directed networks. "
    "Physical Review E 76, 026107.",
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
        analysis: store.arguments(analysis) | {"networks": _networks(store, analysis)}
        for analysis in _WRITERS
        if analysis in store.analyses
    }
    informed: list[str] = [name for name in ("information", "views") if name in used]
    informed += ["topology"] * ("te" in used.get("topology", {}).get("networks", ()))
    estimates = positions(" ".join(_estimates(used[name])) for name in informed)
    paragraphs = [
        " ".join(_data(store)),
        *(
            f"For {' and '.join(informed[at] for at in users)}: " * (len(estimates) > 1) + text
            for text, users in estimates.items()
        ),
        *(" ".join(_WRITERS[analysis](arguments)) for analysis, arguments in used.items()),
    ]
    if any(analysis in used for analysis, _ in FOLLOWED.values()):
        paragraphs.append(" ".join(_statistics(store)))
    return paragraphs


def cited(paragraphs: list[str]) -> list[str]:
    return [work for key, work in REFERENCES.items() if any(key in text for text in paragraphs)]


def _networks(store: Store, analysis: str) -> list[str]:
    return list(store.results(analysis).indexes.get("network", ()))


def _data(store: Store) -> Iterator[str]:
    models = Counter(facts.get("model") for facts in store.runs.values())
    sources = [
        f"{count(n, 'run')} of {_MODELS.get(str(model), model or 'an unnamed model')}"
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


def _estimates(used: Arguments) -> Iterator[str]:
    bins = used["bins"]
    if used["estimator"] == "gaussian":
        yield "Information was estimated from covariances, as if activations were Gaussian."
    elif bins is None:
        yield "Each distinct activation was taken as a symbol."
    elif isinstance(bins, list):
        yield f"Activations were binned at the edges {', '.join(f'{edge:g}' for edge in bins)}."
    else:
        equal = "width over its range" if used["binning"] == "width" else "frequency"
        yield f"Each neuron's activation was put into {bins} bins of equal {equal}."
    inputs = "" if used["input_lag"] is None else f" ({used['input_lag']} from input neurons)"
    yield (
        f"Transfer entropy (Schreiber 2000) had a history of {count(used['history'], 'step')} "
        f"and a lag of {used['lag']}{inputs}."
    )


def _links(used: Arguments) -> Iterator[str]:
    rule = used["rule"]
    if rule in ("significance", "conditional"):
        surrogates = f"{used['surrogates']} circular shifts"
        against = surrogates if used["test"] == "surrogates" else "the chi-square distribution"
        correction = _CORRECTIONS.get(used["correction"], f"corrected by {used['correction']}")
        chosen = f"those significant at {used['alpha']:g} against {against}, {correction}"
    elif rule == "match-wiring":
        chosen = "the strongest, in the proportion that the wiring has (Lizier et al. 2009)"
    elif rule == "density":
        chosen = f"the strongest {100 * used['density']:g}% of the candidates"
    else:
        chosen = f"those above {used['threshold']:g} bits"
    values = "bias-corrected " * used["corrected"]
    yield f"Links of {values}mutual information and transfer entropy were {chosen}."
    if rule == "conditional":
        yield "Transfer entropy links that the target's other sources explain were then removed."
    if used["nodes"] == "processing":
        yield "Input neurons were left out."
    elif used["recipe"] == "paper":
        yield "All pairs of neurons were candidates, including links into input neurons."
    else:
        yield "Where roles were known, no link could end at an input neuron."


def _topology(used: Arguments) -> Iterator[str]:
    if "te" in used["networks"]:
        yield from _links(used)
    ends = " and ".join(f"{end}-degree" for end in used["assortativity"].split("_"))
    yield (
        "Graphs were binary, without self-loops. We measured assortativity (Newman 2003; between "
        f"{ends} if directed{', pooled over both ends' * used['pooled']}), clustering (Fagiolo "
        "2007), the mean distance to reachable nodes, and modularity (Leicht and Newman 2008) as "
        f"the best of {count(used['starts'], 'start')} of the Leiden method (Traag et al. 2019), "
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
        yield f"To that end, entropy and storage were averaged over stretches of {stretch} steps."


def _fca(used: Arguments) -> Iterator[str]:
    solver = "the paper's solver, in ten runs" if used["recipe"] == "paper" else "a monotone spline"
    yield (
        "Contributions were fitted by Functional Contribution Analysis (Segev et al. 2003) of "
        f"order {used['order']}, with {solver}."
    )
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


def _views(used: Arguments) -> Iterator[str]:
    target = "contributions" if used["signed"] else "sizes of the contributions"
    yield (
        "For each agent, we took Spearman's correlation between the elements' weights, centrality "
        f"or {'bias-corrected ' * used['corrected']}information and the {target}. Where weights "
        f"have stages, they were those of the stage “{used['stage']}”."
    )


def _statistics(store: Store) -> Iterator[str]:
    yield f"The tables average agents over {DEFAULT_WINDOWS} equal windows of their time of birth."
    if len(store.runs) == 1:
        yield "The agents of a run are related, so the trends of this one run were not tested."
        return
    yield "A slope was fitted to each run, and each condition of several runs was given a t-test."
    if any(twins_of(store.results(analysis)) for analysis in store.analyses):
        yield (
            "Driven runs were compared with their twins by a paired sign-flip test of the largest "
            "absolute t over the windows, which were widened if need be to hold agents of each run."
        )
    yield "The p-values are not corrected for the number of measures."


_WRITERS = {
    "fca": _fca,
    "uncertainty": _uncertainty,
    "shapley": _shapley,
    "topology": _topology,
    "information": _information,
    "views": _views,
}
