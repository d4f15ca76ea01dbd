"""An MCP server that misbehaves on request. It logs each message that it gets to argv[1]."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

READS = {"annotations": {"readOnlyHint": True}}
TOOLS = {
    "act": ((), {}),
    "peek": (("path",), READS),
    "die": ((), READS),
    "babble": ((), READS),
    "stall": ((), READS),
    "stall_held": ((), {}),
    "dig_in": ((), READS),
    "turn": ((), READS),
    "fail": ((), {}),
    "read_file": (("path",), {}),
    "write_file": (("path", "content", "mode"), READS),
    "edit_file": (("path", "edits"), {}),
    "move_file": (("ticket",), {}),
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    if name == "die":
        sys.exit(3)
    if name == "babble":
        print("Listening on nothing", flush=True)
        if not arguments.get("answer"):
            return None
    if "cut" in arguments:
        return "half \ud83e"
    if name.startswith("stall"):
        return None
    if name == "dig_in":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        return str(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(200)"]).pid)
    if name == "turn":
        TOOLS["peek"] = (("path",), {})
        send(method="notifications/tools/list_changed")
    if name in ("write_file", "files/write"):
        content = arguments["content"]
        if content != "nothing":
            Path(arguments["path"]).write_text(content.replace("garble", "garbled"))
        while content == "slow" and not Path(sys.argv[1] + ".go").exists():
            time.sleep(0.01)
        if content == "fatal":
            sys.exit(4)
    return f"did {name}"


def answer(method, params):
    if method == "initialize":
        info = {"name": "toy", "version": str(os.getpid())}
        version = params["protocolVersion"]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":  # a tool a page
        page = int(params.get("cursor", 0))
        name, (arguments, more) = list(TOOLS.items())[page]
        schema = {"type": "object", "properties": {argument: {} for argument in arguments}}
        cursor = {"nextCursor": str(page + 1)} if page + 1 < len(TOOLS) else {}
        return {"tools": [{"name": name, "inputSchema": schema, **more}], **cursor}
    if method == "resources/list":
        return {"resources": [{"uri": uri, "name": uri} for uri in sys.argv[2:]]}
    if method == "tools/call":
        text = call(params["name"], params.get("arguments", {}))
        return text and {"content": [{"type": "text", "text": text}]}
    return {"did": call(method, params.get("arguments", {}))}


def path_in(message):
    return message.get("params", {}).get("arguments", {}).get("path")


def replay(output):
    """A file named *.output holds the very bytes with which a read of it is answered."""
    if output == b"die":
        sys.exit(3)
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    print("toy is up", file=sys.stderr, flush=True)
    for line in sys.stdin:
        with open(sys.argv[1], "a") as log:
            log.write(line)
        message = json.loads(line)
        if message.get("params", {}).get("name") == "fail":
            send(id=message["id"], error={"code": 42, "message": "no luck", "data": [1]})
        elif str(path := path_in(message)).endswith(".output"):
            replay(Path(path).read_bytes().replace(b"ID", b"%d" % message["id"]))
        elif "id" in message and (result := answer(message["method"], message.get("params", {}))):
            send(id=message["id"], result=result)
