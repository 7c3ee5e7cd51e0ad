"""Finds, loads and runs a language model."""
