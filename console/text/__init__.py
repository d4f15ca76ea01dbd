"""Wording changes for a person, on the screen and on the command line."""
