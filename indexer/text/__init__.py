"""A text's outline, sentences and windows."""
