"""Build the Linux sandbox with bubblewrap."""
