"""The screens for history, activity, undo and restore."""
