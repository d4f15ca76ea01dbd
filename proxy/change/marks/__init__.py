"""The warnings that a change can carry, and how each is detected."""
