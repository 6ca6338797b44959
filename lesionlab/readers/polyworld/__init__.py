"""Read the run directories that Polyworld writes."""
