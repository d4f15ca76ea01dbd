"""Run an agent in the background as a task, with no daemon, and keep its readable output."""
