"""A scripted model service on loopback, in Gemini's wire format and in OpenAI's.

It refuses a history that breaks either API's rules, so every test checks that too.
"""

import base64
import json
import select
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SIGNATURE = base64.b64encode(b"signed thoughts").decode()


@dataclass
class Says:
    """A streamed reply. Each piece is text, a (tool, arguments) pair, or an Event to wait for."""

    pieces: tuple
    end: str = "stop"  # or length, blocked, drop, unfinished, hang, error


def says(*pieces, end="stop"):
    return Says(pieces, end)


def call(tool, /, **arguments):
    return tool, arguments


@dataclass
class Fails:
    status: int
    message: str = "It went wrong."
    wait: float | None = None


@dataclass
class Raw:
    """Server-sent events as they stand: each is JSON, or text."""

    events: list


HANGS, HANGS_UP = "hangs", "hangs up"


class Gemini:
    _ENDS = {"stop": "STOP", "length": "MAX_TOKENS", "blocked": "SAFETY"}

    def events(self, piece, calls):
        if isinstance(piece, str):
            return [self._chunk({"text": piece})]
        signed = {} if calls else {"thoughtSignature": SIGNATURE}  # only the first call is
        return [self._chunk({"functionCall": {"name": piece[0], "args": piece[1]}} | signed)]

    def ending(self, end, calls):
        return [self._chunk({"text": ""}, finishReason=self._ENDS[end])]

    def _chunk(self, part, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0} | more]}

    def error(self, fails):
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        details = [] if fails.wait is None else [{"@type": kind, "retryDelay": f"{fails.wait}s"}]
        error = {"code": fails.status, "message": fails.message, "status": "UNAVAILABLE"}
        return {"error": error | {"details": details}}, {}

    def history(self, body):
        """As (role, text) pairs, with a pair for each call and each result."""
        history, unanswered = [], []
        for content in body["contents"]:
            parts = content["parts"]
            assert parts and all(any(part.values()) for part in parts), "an empty part"
            responses = [p["functionResponse"] for p in parts if "functionResponse" in p]
            assert [r["name"] for r in responses] == unanswered, "calls and responses differ"
            calls = [part for part in parts if "functionCall" in part]
            assert not calls or calls[0].get("thoughtSignature") == SIGNATURE, "no signature"
            unanswered = [part["functionCall"]["name"] for part in calls]
            if text := "".join(part.get("text", "") for part in parts):
                history.append((content["role"], text))
            history += [("call", name) for name in unanswered]
            for response in (r["response"] for r in responses):
                history += [("error" if k == "error" else "result", v) for k, v in response.items()]
        roles = [content["role"] for content in body["contents"]]
        assert roles == ["user", "model"] * (len(roles) // 2) + ["user"], roles
        return history

    def tools(self, body):
        declared = body["tools"][0]["functionDeclarations"]
        return {
            f["name"]: f.get("parametersJsonSchema") or f["parameters_json_schema"]
            for f in declared
        }


class OpenAI:
    _ENDS = {"stop": "stop", "length": "length", "blocked": "content_filter"}

    def events(self, piece, calls):
        if isinstance(piece, str):
            return [self.chunk({"role": "assistant", "content": piece})]
        tool, arguments = piece
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        opening = {"id": f"call_{calls}", "type": "function", "function": {"name": tool}}
        rest = [{"function": {"arguments": part}} for part in (text[:5], text[5:])]
        return [self.chunk({"tool_calls": [{"index": calls} | p]}) for p in (opening, *rest)]

    def ending(self, end, calls):
        reason = "tool_calls" if calls and end == "stop" else self._ENDS[end]
        return [self.chunk({}, reason), self.chunk({}) | {"choices": []}, "[DONE]"]

    @staticmethod
    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        envelope = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "local"}
        return envelope | {"choices": [choice]}

    def error(self, fails):
        headers = {} if fails.wait is None else {"Retry-After": str(fails.wait)}
        return {"error": {"message": fails.message, "type": "error", "code": None}}, headers

    def history(self, body):
        history, unanswered = [], []
        system, *messages = body["messages"]
        assert system["role"] == "system"
        follows = {"user": ("assistant", "system"), "assistant": ("user", "tool")}
        for before, message in zip(body["messages"], messages, strict=False):
            role, text = message["role"], message["content"]
            if role == "tool":
                assert message["tool_call_id"] == unanswered.pop(0), "a result for no call"
                kind = "error" if text.startswith("Error: ") else "result"
                history.append((kind, text.removeprefix("Error: ")))
                continue
            assert not unanswered, "a call with no result"
            assert before["role"] in follows[role], "the roles do not alternate"
            calls = message.get("tool_calls", [])
            assert text or calls, "an empty message"
            if text:
                text = text if isinstance(text, str) else text[0]["text"]
                history.append(("user" if role == "user" else "model", text))
            for made in calls:
                assert isinstance(json.loads(made["function"]["arguments"]), dict)
                unanswered.append(made["id"])
                history.append(("call", made["function"]["name"]))
        assert not unanswered and messages[-1]["role"] != "assistant"
        return history

    def tools(self, body):
        return {tool["function"]["name"]: tool["function"]["parameters"] for tool in body["tools"]}


class ScriptedService:
    def __init__(self, api):
        self.api, self.script, self.models = api, [], ["local"]
        self.requests, self.faults, self.histories = [], [], []
        self.abandoned = threading.Event()  # a client hung up on a reply that hangs
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.service = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.base_url = f"{self.url}/v1" if isinstance(api, OpenAI) else None
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *steps):
        self.script += steps

    @property
    def history(self):
        """Of the latest request."""
        return self.histories[-1]

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        assert not self.faults


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        models = [{"id": name, "object": "model"} for name in self.server.service.models]
        self._json(200, {"object": "list", "data": models})

    def do_POST(self):
        service = self.server.service
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.arrived = time.monotonic()
        service.requests.append(self)
        try:
            service.histories.append(service.api.history(self.body))
            step = service.script.pop(0)
        except (AssertionError, LookupError, ValueError) as fault:
            service.faults.append(repr(fault))
            step = Fails(400, repr(fault))
        self.close_connection = True
        if isinstance(step, Fails):
            self._json(step.status, *service.api.error(step))
        elif step == HANGS:
            self._hang()
        elif step != HANGS_UP:
            self._start(200, "text/event-stream", {"Transfer-Encoding": "chunked"})
            try:
                self._stream(step, service.api)
            except ConnectionError:
                service.abandoned.set()

    def _stream(self, step, api):
        if isinstance(step, Raw):
            self._send(step.events)
        else:
            calls = 0
            for piece in step.pieces:
                if isinstance(piece, threading.Event):
                    piece.wait(60)
                else:
                    self._send(api.events(piece, calls))
                    calls += not isinstance(piece, str)
            if step.end in ("drop", "hang"):
                return self._hang() if step.end == "hang" else None
            if step.end == "error":
                self._send([api.error(Fails(500))[0]])
            elif step.end != "unfinished":
                self._send(api.ending(step.end, calls))
        self.wfile.write(b"0\r\n\r\n")
        return None

    def _send(self, events):
        for event in events:
            data = (
                f"data: {event if isinstance(event, str) else json.dumps(event)}\r\n\r\n".encode()
            )
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _hang(self):
        if select.select([self.connection], [], [], 60)[0]:
            self.server.service.abandoned.set()

    def _json(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self._start(status, "application/json", {"Content-Length": len(data)} | (headers or {}))
        self.wfile.write(data)

    def _start(self, status, kind, headers):
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Connection": "close"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
