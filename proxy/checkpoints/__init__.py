"""Saving a project's state, and recording what changed outside the gate."""
