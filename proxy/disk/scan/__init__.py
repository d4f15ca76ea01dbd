"""Scan a whole folder into a snapshot, for checkpoints and workspaces."""
