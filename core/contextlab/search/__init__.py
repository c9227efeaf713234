"""Search methods. They know a template and an objective, never which task it is."""
