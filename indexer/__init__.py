"""Turns files into windows, finds the ones a question needs, and keeps their state."""
