"""Finds the windows that a query is about."""
