"""This package has the panel in which the user comments on, approves or rejects a change."""
