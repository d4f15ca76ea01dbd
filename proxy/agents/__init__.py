"""What Writegate knows of each agent, desktop app and editor."""
