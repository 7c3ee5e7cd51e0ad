"""Adapters for other frameworks. Each needs the extra that has its name."""
