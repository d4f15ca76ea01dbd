"""Run `writegate chat`, an MCP client that gives a model the tools of `writegate serve`."""
