"""Results and archives as files for other programs."""
