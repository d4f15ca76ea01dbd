"""What other programs do to the disk."""
