"""Which neurons are linked, judged from their activity."""
