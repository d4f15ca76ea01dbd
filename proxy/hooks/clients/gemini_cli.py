"""Gemini CLI."""

from proxy.hooks.hosts import Host

HOST = Host(
    name="gemini-cli",
    before="BeforeTool",
    after=("AfterTool",),
    tools=("write_file", "replace"),
    default_limit=60,
    units=1000,
    project_variable="GEMINI_PROJECT_DIR",
)
