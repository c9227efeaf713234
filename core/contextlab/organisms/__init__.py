"""Training model organisms, and judging audits of them. The only code that sees a trigger."""
