"""Slow, plain implementations that the benchmarks and tests compare against."""
