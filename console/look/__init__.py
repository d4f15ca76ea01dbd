"""Keys, colours, themes and terminal notifications."""
