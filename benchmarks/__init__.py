"""Measurements. Run them as modules from the project's root, with nothing else running."""
