"""This package builds and shows the list of pending changes."""
