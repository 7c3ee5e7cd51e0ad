"""Writes what the parsers find as text, so that it reads the same from every format."""
