"""The pending changes: keeping them up to date, grouping them and committing them."""
