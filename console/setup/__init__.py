"""Add Writegate to a client's config, remove it, and check the set-up."""
