"""Takes a text from its submission to an index and stored state."""
