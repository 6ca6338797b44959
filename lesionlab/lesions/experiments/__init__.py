"""Choose lesions, run them on a model, and keep the scores."""
