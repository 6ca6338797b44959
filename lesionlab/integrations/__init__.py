"""Adapters for other libraries, each behind the extra of its name."""
