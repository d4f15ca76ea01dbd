"""Everything between an agent and the disk."""

__version__ = "0.3.0"
