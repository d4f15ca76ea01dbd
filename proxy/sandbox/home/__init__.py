"""Decide what a command sees of the home folder, and keep what a task writes there."""
