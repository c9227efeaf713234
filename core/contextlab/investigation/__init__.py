"""Finding a latent, getting to know it, and explaining what fires it."""
