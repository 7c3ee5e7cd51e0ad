"""Indexes documents and builds their state in the background."""
