"""Define changes, plans and trees, and compute diffs, merges and warnings, all without I/O."""
