"""Networks, their measures, and how well those predict lesions."""

from lesionlab.schema.variable import Variable

_GRAPH = "agent, [network]"
_NODE = "agent, [network], neuron"

# The measures that null graphs normalise: a label and a meaning.
SHAPE_MEASURES = {
    "assortativity": ("assortativity", "The correlation of the strengths at a link's ends."),
    "modularity": ("modularity", "Q of the best partition found; Leicht and Newman's if directed."),
    "clustering": ("clustering", "The mean share of a node's possible triangles that exist."),
    "closeness": (
        "mean distance (lower is closer)",
        "Each node's mean distance to the nodes that it reaches, averaged over nodes.",
    ),
    "path_length": ("path length", "The mean distance over the pairs that a path joins."),
    "efficiency": ("global efficiency", "The mean of 1 / distance over all pairs; 0 if no path."),
    "reachable_fraction": ("reachable fraction", "The share of pairs that a path joins."),
}
# What each of them gains from null graphs: a prefix and a meaning.
AGAINST_NULLS = {
    "null": "The mean `{0}` of the null graphs.",
    "excess": "`{0}` minus `null_{0}`. Its mean over random graphs is 0, however few the nulls.",
    "normalised": "`{0}` over `null_{0}`; for assortativity alone, the difference.",
}
RICH_CLUBS = {
    "rich_club": ("rich club", "The density among the nodes of a degree above `degree_above`."),
    "null_rich_club": ("null rich club", "The mean `rich_club` of the null graphs."),
    "normalised_rich_club": ("normalised rich club", "`rich_club` over `null_rich_club`."),
}
SMALL_WORLD_INDICES = {
    "small_world_sigma": (
        "small-world index",
        "Normalised clustering over normalised path length; well above 1 in a small world.",
    ),
    "small_world_efficiency": (
        "small-world index by efficiency",
        "Normalised clustering times normalised efficiency, which suits disconnected graphs.",
    ),
    "small_world_omega": (
        "small-world omega",
        "From -1 for a lattice, through 0 for a small world, to 1 for a random graph.",
    ),
}
_FACTS = {
    "density": ("density", "The share of all pairs of nodes that are linked."),
    "n_nodes": ("nodes", "Nodes of the graph, isolated ones included."),
    "n_links": ("links", "Links of the graph, without self-loops."),
    "n_tied": ("tied links", "Links that won a tie by lot."),
    "shortfall": ("missing links", "Links that the rule wanted, but no positive value supplied."),
    "overlap": ("overlap with the wiring", "Precision: the share of links that are wired."),
    "overlap_chance": ("overlap by chance", "The share of candidate links that are wired."),
    "recall": ("recall", "The share of wired candidates that are links."),
    "recall_chance": ("recall by chance", "The share of candidates that are links."),
    "auc": ("area under the curve", "The chance that a wired candidate outscores an unwired one."),
    "auc_chance": ("area by chance", "One half, wherever `auc` is defined."),
}
NODE_MEASURES = {
    "degree": ("degree", "A node's links, in and out."),
    "in_degree": ("in-degree", "The links that reach a node."),
    "out_degree": ("out-degree", "The links that leave a node."),
    "strength": ("strength", "The summed weights of a node's links, in and out."),
    "in_strength": ("in-strength", "The summed weights of the links that reach a node."),
    "out_strength": ("out-strength", "The summed weights of the links that leave a node."),
    "participation": ("participation", "How evenly a node's strength spreads over the modules."),
    "in_participation": ("participation inward", "The same, for the links that reach a node."),
    "out_participation": ("participation outward", "The same, for the links that leave a node."),
    "core_number": ("core number", "The largest k for which a node is in the k-core."),
    "node_clustering": ("clustering", "The share of a node's possible triangles that exist."),
    "node_closeness": ("mean distance (lower is closer)", "To the nodes that a node reaches."),
    "node_closeness_in": ("mean distance inward", "From the nodes that reach a node."),
    "betweenness": ("betweenness", "The shortest paths through a node, ties shared."),
    "local_assortativity": ("local assortativity", "A node's part of the assortativity."),
    "local_assortativity_2008": ("local assortativity (2008)", "The same, by the first formula."),
    "module": ("module", "A node's module in the best partition found."),
}

VARIABLES = (
    Variable(
        "adjacency",
        "agent, [network], source, target",
        "link",
        "1 where there is a link, else 0. Symmetric where the network is not `directed`.",
        dtype="float32",
        stored="int8",
    ),
    Variable(
        "delay",
        "agent, source, target",
        "delay",
        "The steps that a direct link takes to act. NaN where there is no such link.",
        units="steps",
        dtype="float32",
        stored="int16",
    ),
    Variable(
        "stretch",
        "agent",
        "steps used",
        "The steps of the life from which its functional networks were inferred.",
        units="steps",
        dtype="float32",
    ),
    Variable(
        "can_receive",
        "agent, target",
        "can receive",
        "1 for the nodes at which a link may end. Null graphs keep to it.",
        dtype="float32",
        stored="int8",
    ),
    *(
        Variable(name, _GRAPH, *texts)
        for name, texts in (SHAPE_MEASURES | _FACTS | SMALL_WORLD_INDICES).items()
    ),
    *(
        Variable(f"{kind}_{name}", _GRAPH, f"{kind} {label}", meaning.format(name))
        for kind, meaning in AGAINST_NULLS.items()
        for name, (label, _) in SHAPE_MEASURES.items()
    ),
    Variable(
        "degree_above", "degree_above", "degree above", "A rich club's nodes have more links."
    ),
    *(Variable(name, f"{_GRAPH}, degree_above", *texts) for name, texts in RICH_CLUBS.items()),
    *(Variable(name, _NODE, *texts) for name, texts in NODE_MEASURES.items()),
    Variable("triad_count", "agent, [network], triad", "triads", "Triples of nodes of each class."),
    Variable(
        "view_score", "agent, view, element", "score", "A view's sum over an element's links."
    ),
    Variable(
        "view_correlation",
        "agent, [task], view",
        "rank correlation with lesions",
        "Spearman's correlation of a view's scores with the size of the contributions.",
    ),
    Variable("view_elements", "agent, [task], view", "elements", "The elements that were ranked."),
)
