"""Patches as a way in: reading them, and laying their hunks on a file."""
