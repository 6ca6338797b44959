"""Seeded datasets and systems whose answers are known, for tests, examples and benchmarks."""
