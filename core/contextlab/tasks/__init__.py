"""Tasks turn a user's choice into a template and an objective."""
