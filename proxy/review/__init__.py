"""Support the review of pending changes: comments, partial approval and messages to the agent."""
