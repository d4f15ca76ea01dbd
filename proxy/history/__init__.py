"""Show what has happened to the files, and undo or restore it."""
