"""Clients' built-in tools, held by their hooks."""
