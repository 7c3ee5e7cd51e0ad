"""What runs the language model for an answer: this process, or vLLM."""
