"""Reading the person's git repository: its folders, settings, index and HEAD."""
