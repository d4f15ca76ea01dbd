"""This package starts tasks, and shows each task's story and output."""
