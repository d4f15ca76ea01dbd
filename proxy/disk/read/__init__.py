"""Read, list and search files on behalf of an agent."""
