"""The causal, functional and structural views of a brain, side by side."""
