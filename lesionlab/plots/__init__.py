"""Figures. Each function draws data on axes and returns them; only `files` saves anything."""
