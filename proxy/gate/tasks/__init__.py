"""Tasks: their sets, what their agents see, and what those are told."""
