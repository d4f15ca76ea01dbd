"""A stand-in for a model, which makes the calls that a test gives it, in each of four APIs."""

import http.server
import json
import os
import queue
import re
from typing import NamedTuple

DONE = "Done."


class Call(NamedTuple):
    name: str
    arguments: dict | str  # text, for a tool that takes no JSON
    namespace: str = ""


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


class Messages:
    """Anthropic's. Each API finds tools and their results in a request, and words the next call."""

    def declarations(self, request):
        return [(tool["name"], tool) for tool in request["tools"]]

    def results(self, request):
        lists = (one["content"] for one in request["messages"] if isinstance(one["content"], list))
        blocks = (block for blocks in lists for block in blocks)
        return [text_of(b.get("content", "")) for b in blocks if b["type"] == "tool_result"]

    def events(self, id, call):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
        if call:
            block = {"type": "tool_use", "id": id, "name": call.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        usage = {"usage": {"input_tokens": 1, "output_tokens": 1}}
        message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "content": []}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": message | {"model": "stand-in"} | usage},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop} | usage,
            {"type": "message_stop"},
        ]


class Responses:
    def declarations(self, request):
        spaces = (space for item in request["input"] for space in item.get("tools", ()))
        return [(f"{s['name']}.{t['name']}", t) for s in spaces for t in s.get("tools", ())]

    def results(self, request):
        outputs = (item for item in request["input"] if item.get("type", "").endswith("_output"))
        return [text_of(o["output"]) if "output" in o else json.dumps(o["tools"]) for o in outputs]

    def events(self, id, call):
        if not call:
            content = [{"type": "output_text", "text": DONE}]
            item = {"type": "message", "role": "assistant", "content": content}
        elif call.name == "tool_search":
            item = {"type": "tool_search_call", "execution": "client", "arguments": call.arguments}
        elif isinstance(call.arguments, str):
            item = {"type": "custom_tool_call", "name": call.name, "input": call.arguments}
        else:
            arguments = json.dumps(call.arguments)
            item = {"type": "function_call", "name": call.name, "arguments": arguments}
            item |= {"namespace": call.namespace} if call.namespace else {}
        item |= {"id": f"item_{id}", "call_id": id}
        response = {"id": f"resp_{id}", "status": "completed", "output": [item]}
        return [
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]


class GenerateContent:
    def declarations(self, request):
        tools = (one for tool in request["tools"] for one in tool["functionDeclarations"])
        return [(tool["name"], tool) for tool in tools]

    def results(self, request):
        parts = (part for content in request["contents"] for part in content["parts"])
        responses = (part["functionResponse"] for part in parts if "functionResponse" in part)
        return ["\n".join(map(str, one["response"].values())) for one in responses]

    def events(self, id, call):
        part = {"text": DONE}
        if call:
            part = {"functionCall": {"id": id, "name": call.name, "args": call.arguments}}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


class ChatCompletions:
    def declarations(self, request):
        found = re.findall("<function>(.*)</function>", "\n".join(self.results(request)))
        tools = [*(tool["function"] for tool in request["tools"]), *map(json.loads, found)]
        return [(tool["name"], tool) for tool in tools]

    def results(self, request):
        return [text_of(one["content"]) for one in request["messages"] if one["role"] == "tool"]

    def events(self, id, call):
        delta = {"content": DONE}
        if call:
            function = {"name": call.name, "arguments": json.dumps(call.arguments)}
            delta = {
                "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]
            }
        reason = "tool_calls" if call else "stop"
        choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}
        return [{"id": f"chat_{id}", "object": "chat.completion.chunk", "choices": [choice]}]


class Model(http.server.ThreadingHTTPServer):
    """Each turn's request goes to `requests`, and is answered with the next of `calls`. A call of
    None ends the conversation."""

    def __init__(self, api, listener):
        super().__init__(listener.getsockname(), _Turn, bind_and_activate=False)
        self.socket.close()
        self.api, self.socket = api, listener
        self.requests, self.calls, self.ended = [], queue.Queue(), False

    def answer(self, request):
        if self.ended:
            return self.api.events("last", None)
        self.requests.append(request)
        call = self.calls.get()
        self.ended = call is None
        return self.api.events(f"call_{os.urandom(4).hex()}", call)

    def handle_error(self, request, client_address):
        """A client that is stopped leaves its request unanswered."""


class _Turn(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_turn = request.get("tools") and "count" not in self.path  # not for a title, say
        events = self.server.answer(request) if is_turn else self.server.api.events("side", None)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            heading = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{heading}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
