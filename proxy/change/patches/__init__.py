"""Parse patches, find the files that they name, apply their hunks, and write patches."""
