"""Adding Writegate to a client's config, removing it, and checking it."""
