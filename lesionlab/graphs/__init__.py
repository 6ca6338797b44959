"""The structural view: networks of neurons and their topology."""
