"""The causal view: what lesion experiments say about each element."""
