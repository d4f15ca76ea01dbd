"""The person's `config.toml`: its settings, its rules, and how it is read."""
