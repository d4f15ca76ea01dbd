"""Store the queue, the history, checkpoints and saved file content in the state folder."""
