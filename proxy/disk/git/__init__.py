"""Read the user's git repository: its folders, settings, index and HEAD."""
