"""Define and read the user's `config.toml`, which holds settings and rules."""
