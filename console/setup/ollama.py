"""Write the instructions for using Writegate with Ollama, through Open WebUI and mcpo.

Ollama has no MCP client. Open WebUI can act as one through mcpo, and has no config file to edit.
"""

import shlex

from console.setup.installer import ServeCommand
from console.setup.servers import custom_state_folder
from console.text.escape import visible
from proxy.agents.client_config import ClientSpec
from proxy.system.own_command import own_command

OPEN_WEBUI = ClientSpec(title="Open WebUI", configs=())
# The date limit is needed because mcpo does not start with later versions of mcp and FastAPI.
_MCPO = "uvx --exclude-newer 2026-04-01 mcpo==0.0.20"


def open_webui(setup: ServeCommand) -> str:
    """Return the steps that the user follows to serve `setup` to Open WebUI."""
    state = custom_state_folder()
    variable = f"WRITEGATE_HOME={shlex.quote(state)} " if state else ""
    command = shlex.join([*own_command(), "serve", *setup.arguments()])
    mcpo = f'{_MCPO} --host 127.0.0.1 --port 8000 --api-key "$KEY"'
    return f"""\
Ollama reaches Writegate through Open WebUI and mcpo, which serves MCP tools over HTTP.

1. Set KEY to a long secret of your own, since whoever has it can read these folders. Then run:

   {visible(f"{variable}{mcpo} -- {command}")}

2. In Open WebUI, under Settings, add a tool server: http://localhost:8000, with that key.
3. Choose an Ollama model that can call tools, and run `writegate` to review its changes."""
