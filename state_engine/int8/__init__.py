"""Matrix products on weights that are packed for the processor."""
