"""This package has the screens for history, activity, undo and restore."""
