"""Wrap another MCP server and hold its changes for review: `writegate serve DIR -- COMMAND`."""
