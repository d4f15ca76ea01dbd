"""What has happened, and taking it back: the log, activity, undo and restore."""
