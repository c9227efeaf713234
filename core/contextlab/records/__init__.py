"""Plain records: settings, candidates, steps and the frontier. No torch."""
