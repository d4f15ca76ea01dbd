"""Carry out the commands that use a workspace: `run`, `try` and the check."""
