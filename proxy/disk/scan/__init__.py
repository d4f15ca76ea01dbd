"""Recording the state of a whole folder, for checkpoints and workspaces."""
