"""Take checkpoints of a project, and record the changes that were made outside the gate."""
