"""The diagnostics, on bare prompts and on past answers."""
