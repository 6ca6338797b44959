"""Long checks of accuracy and safety. Each prints what it measured beside its target."""
