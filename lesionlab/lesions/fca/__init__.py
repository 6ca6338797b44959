"""Functional Contribution Analysis: fits, compounds and their errors."""
