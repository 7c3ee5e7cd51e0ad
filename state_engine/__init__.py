"""Runs a language model over stored keys and values."""
