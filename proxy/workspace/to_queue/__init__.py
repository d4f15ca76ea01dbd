"""Turn what a command changed in its workspace into pending changes."""
