"""Provide small general helpers for errors, paths, units, and reading and writing small files."""
