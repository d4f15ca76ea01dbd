"""Decode, diff, merge and edit the text of a single file."""
