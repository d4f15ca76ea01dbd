"""Carry out the commands that use a workspace: `run`, `try`, `branch` and the check."""
