"""Templates, objectives and the scorers that judge a text."""
