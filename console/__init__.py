"""Provide Writegate's user interface: the commands, the review console and the chat."""
