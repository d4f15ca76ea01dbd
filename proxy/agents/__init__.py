"""Describe each supported agent, desktop app and editor: its config, hooks and file tools.

Every hook imports this package, so its records are named tuples: dataclasses are slow to import.
"""
