"""Delete old saved content and checkpoints, to stay within `keep_days` and `keep_size`."""
