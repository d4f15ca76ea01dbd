"""Decide which paths git ignores, and which ignored folders and files are generated."""
