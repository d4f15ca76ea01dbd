"""Keep the pending changes up to date, group them, and commit the approved ones."""
