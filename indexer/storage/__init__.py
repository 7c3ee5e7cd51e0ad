"""Keeps documents, their versions and their state."""
