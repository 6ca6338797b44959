"""Lesion tables in the files that people keep them in."""
