"""Explains and steers a run over stored state."""
