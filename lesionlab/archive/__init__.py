"""Zarr stores with atomic commits and checked reads."""
