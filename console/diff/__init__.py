"""This package lays out, draws and searches diffs."""
