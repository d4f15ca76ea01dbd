"""Describe changes in words, for both the console and the command line."""
