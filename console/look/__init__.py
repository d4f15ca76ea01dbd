"""This package defines the keys, colours, themes and terminal notifications."""
