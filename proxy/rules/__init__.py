"""Decide whether the config's rules or a grant allow or deny a change."""
