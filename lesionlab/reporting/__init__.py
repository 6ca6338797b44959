"""One self-contained page that presents a results store."""
