"""Work out what a restore to a checkpoint would change."""
