"""Ways to estimate information from samples."""
