"""What Writegate knows of each command-line agent."""
