"""Define and detect marks, which are the warnings that a risky change carries in review."""
