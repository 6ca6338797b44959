"""Benchmarks against peers. Run them with scripts/benchmark.sh."""

TOPICS = {
    "information": "Information measures",
    "topology": "Topology",
    "lesions": "Lesion analysis",
    "forager": "The forager world",
    "ecology": "The ecology",
    "polyworld": "Polyworld import",
    "interfaces": "Every interface",
    "scaling": "Large archives",
    "latency": "Start-up and compilation",
}
