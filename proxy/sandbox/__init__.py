"""Run a command in a sandbox, where the command cannot write to the user's files."""
