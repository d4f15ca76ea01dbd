"""The list of pending changes."""
