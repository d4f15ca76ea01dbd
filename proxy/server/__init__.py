"""Serve MCP to an agent: the transport, the file tools, and the calls that wait for review."""
