"""The Elicitation Game: ways to draw out a capability that a model hides."""
