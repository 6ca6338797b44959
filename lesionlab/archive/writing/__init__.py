"""Append to a store, one commit at a time."""
