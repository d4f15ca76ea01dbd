"""The pane in which the person comments on, approves or rejects a change."""
