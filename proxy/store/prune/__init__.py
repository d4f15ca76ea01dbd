"""Deleting old saved content and checkpoints, within `keep_days` and `keep_size`."""
