"""Watch folders for changes to their files."""
