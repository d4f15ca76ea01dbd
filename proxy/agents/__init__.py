"""Describe each supported agent, desktop app and editor: its config, hooks and file tools."""
