"""Reviewing pending changes: comments, partial approval and messages to the agent."""
