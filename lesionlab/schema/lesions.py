"""Results of lesion analysis."""

from lesionlab.schema.variable import Variable

INTERACTION_TYPES = ("paradoxical", "inverse paradoxical", "modulating")
INTERVALS = {
    "contribution": ("contribution", "element"),
    "net": ("net_contribution", "element"),
    "corrected": ("corrected_contribution", "element"),
    "compound": ("compound_contribution", "slot"),
}


def _result(name: str, dims: str, label: str, meaning: str, dtype: str = "float64") -> Variable:
    return Variable(name, f"[agent], [task], {dims}".rstrip(", "), label, meaning, dtype=dtype)


_TABLE = (
    Variable(
        "repeat_performance",
        "[agent], configuration, [task], repeat",
        "performance",
        "Where the score is sampled, its independent repeats, such as batches of worlds. "
        "`performance` is their mean. Within a repeat, all configurations may share their luck.",
    ),
    Variable(
        "covariate_value",
        "[agent], configuration, covariate",
        "covariate",
        "What else may affect each row's score, such as a patient's age. Fits adjust for it.",
    ),
)

_FIT = (
    _result(
        "contribution",
        "element",
        "contribution",
        "c in p = f(m.c). The sizes of the elements' and compounds' contributions sum to 1.",
    ),
    _result(
        "contribution_se",
        "element",
        "standard error",
        "The standard error of c, widened so that 1.96 of them either way is a 95% interval.",
    ),
    _result(
        "contribution_p_value",
        "element",
        "corrected p-value",
        "Of a contribution of 0, corrected over the elements.",
    ),
    _result(
        "corrected_contribution",
        "element",
        "corrected contribution",
        "The paper's equation 9: c with each compound credited to its members. Sizes sum to 1.",
    ),
    _result(
        "net_contribution",
        "element",
        "net contribution",
        "The same, crediting compounds only as far as they move performance. Sizes sum to 1.",
    ),
    _result(
        "compound_contribution",
        "slot",
        "contribution",
        "The contribution of each selected compound. NaN in unused slots.",
    ),
    _result("compound_se", "slot", "standard error", "The standard error of that contribution."),
    _result("compound_member", "slot, element", "member", "1 for a compound's members.", "float32"),
    _result(
        "compound_credit",
        "slot, element",
        "part of the net contribution",
        "What each compound adds to each member's net contribution. The rest is the element's own.",
    ),
    _result(
        "compound_covariance",
        "slot, element",
        "covariance",
        "The covariance of a compound's contribution with each element's.",
    ),
    _result("curve_input", "knot", "m.c", "The summed contributions at which f is tabulated."),
    _result(
        "curve_performance",
        "knot",
        "predicted performance",
        "f at those points. It is straight between them, and `predict` extends it past the ends.",
    ),
    _result(
        "nmse",
        "",
        "normalised MSE",
        "Mean squared error on the fitted rows, over the variance of their performance.",
    ),
    _result(
        "cv_nmse", "", "held-out normalised MSE", "`nmse` on configurations left out of the fit."
    ),
    _result(
        "baseline_nmse",
        "",
        "held-out normalised MSE of lesion size",
        "`cv_nmse` of a curve through the size of the lesion alone.",
    ),
    _result(
        "fit_p_value",
        "",
        "p-value of the fit",
        "The chance of so much structure if lesions did nothing. NaN for too small a table.",
    ),
    _result(
        "noise_share",
        "",
        "share of noise",
        "How much of the sum of the contributions' sizes may be noise.",
    ),
    _result(
        "n_lesioned",
        "element",
        "rows with a lesion",
        "The fitted rows, such as patients, in which the element is at least partly lesioned.",
    ),
    _result(
        "covariate_effect",
        "covariate",
        "effect on performance",
        "What one unit of the covariate adds to performance.",
    ),
    _result("covariate_se", "covariate", "standard error", "Of that effect."),
    _result("n_configurations", "", "configurations", "The distinct configurations fitted."),
    _result(
        "effective_elements",
        "",
        "effective elements",
        "One over the sum of the squared net contributions.",
    ),
    _result("path_nmse", "n_compounds", "normalised MSE", "`nmse` by number of compounds."),
    _result(
        "path_cv_nmse",
        "n_compounds",
        "held-out normalised MSE",
        "The cross-validated error by which the number of compounds was chosen.",
    ),
)

_READINGS = (
    _result(
        "pair_contribution",
        "element, partner",
        "pair contribution",
        "A pair's contribution where the data support it, else 0.",
    ),
    _result(
        "interaction_type",
        "element, partner",
        "interaction",
        "How the partner changes the element's effect: `paradoxical`, `inverse paradoxical`, "
        "`modulating`, or empty.",
        "str",
    ),
    _result(
        "localisation", "", "localisation", "0 if all elements contribute alike, 1 if one does."
    ),
    Variable(
        "specialisation",
        "[agent], element",
        "specialisation",
        "0 if an element contributes alike to all tasks, 1 if it alone serves half of them.",
    ),
)

_UNCERTAINTY = (
    _result(
        "held_out_performance",
        "configuration",
        "predicted performance",
        "Each configuration's performance, as predicted by a fit that did not see it.",
    ),
    *(
        _result(f"{prefix}_{end}", dim, f"{word} limit", f"The {word} end of `{name}`'s interval.")
        for prefix, (name, dim) in INTERVALS.items()
        for end, word in (("low", "lower"), ("high", "upper"))
    ),
    _result(
        "selection_frequency",
        "slot",
        "selection frequency",
        "The share of resamples that select this compound.",
    ),
    _result("order_cv_nmse", "order", "held-out normalised MSE", "`cv_nmse` at each order."),
    _result("dimensionality", "", "dimensionality", "The order past which that no longer falls."),
    _result(
        "table_nmse",
        "design, repeat, size",
        "normalised MSE",
        "The error on the whole table of a fit to `size` of its configurations.",
    ),
)

_SHAPLEY = (
    _result("shapley", "element", "Shapley value", "In the units of performance."),
    _result(
        "shapley_se",
        "element",
        "standard error",
        "Of a Shapley value: 0 if the table is whole and has no repeats.",
    ),
    _result(
        "shapley_interaction",
        "element, partner",
        "Shapley interaction",
        "The Shapley interaction index of a pair, not halved. The diagonal is 0.",
    ),
    _result("shapley_interaction_se", "element, partner", "standard error", "Of an interaction."),
    _result("shapley_method", "", "method", "`exact`, `estimated` or `sampled`.", "str"),
)

VARIABLES = (*_TABLE, *_FIT, *_READINGS, *_UNCERTAINTY, *_SHAPLEY)
