"""Laying out, drawing and searching a diff."""
