"""Language models, SAEs, infillers and chat helpers, and all their quirks."""
