"""Benchmarks against peers. Run them with scripts/benchmark.sh."""

TOPICS = {
    "information": "Information measures",
    "neighbours": "Nearest-neighbour estimates",
    "groups": "Redundancy and synergy",
    "topology": "Topology",
    "graphs": "Weighted graphs",
    "lesions": "Lesion analysis",
    "experiments": "Lesions of your own agents",
    "own_agents": "Evolutions in neat-python",
    "forager": "The forager world",
    "ecology": "The ecology",
    "polyworld": "Polyworld import",
    "trends": "Trends",
    "figures": "Figures and the report",
    "storage": "Stores and exports",
    "interfaces": "In memory, on threads and on workers",
    "shapes": "Odd shapes",
    "calls": "Other functions",
    "commands": "Commands",
    "scaling": "Large archives",
    "latency": "Start-up and compilation",
}
