"""The commands that work in a workspace: `run`, `try`, `branch` and the check."""
