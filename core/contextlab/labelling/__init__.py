"""Specification gaming: automatic flags, people's labels, and the report on both."""
