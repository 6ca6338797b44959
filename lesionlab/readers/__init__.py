"""Readers of other programs' and people's files."""
