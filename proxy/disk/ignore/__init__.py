"""Which paths git ignores, and which ignored folders are generated."""
