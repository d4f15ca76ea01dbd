"""Request a reply from a model service, with timeouts, retries and clear error messages."""

import asyncio
import math
import re

from console.chat.listener import Listener
from console.chat.messages import Reply, Request
from console.chat.models.base import BadRequest, Model, ServiceError
from console.chat.models.service import Service
from proxy.server.replies import sendable
from proxy.util.errors import Refusal

ATTEMPTS = 3
FIRST_BACKOFF = 1.0  # This many seconds are doubled for each further attempt.
LONGEST_WAIT = 90
_MODEL_LIST_SECONDS = 5
_MESSAGE_LENGTH = 500
_TOO_LONG = re.compile(r"context (length|size|window)|token count|too (long|large)", re.IGNORECASE)


class ModelClient:
    """Sends requests to one model, and retries those that fail for a temporary reason."""

    def __init__(self, service: Service, model_name: str | None, timeout: float) -> None:
        self.service, self.model_name, self._timeout = service, model_name or "", timeout
        self.unfinished = ""  # This is the text so far of an incomplete reply.
        self._model: Model | None = None

    async def start(self) -> None:
        """Load the SDK and choose the model. Raise only errors that the user must fix at launch."""
        model = await self._load_model()
        try:
            await asyncio.wait_for(self._choose_model(model), _MODEL_LIST_SECONDS)
        except BadRequest:
            raise
        except Exception:
            pass  # The first question tries again, and reports the cause.

    async def close(self) -> None:
        if self._model:
            await self._model.close()

    async def ask(self, request: Request, listener: Listener) -> Reply:
        """Return the model's reply, retrying if need be. A retry is safe, as no tool runs here."""
        model = await self._load_model()
        attempt, self.unfinished = 1, ""
        while True:
            listener.asking()
            try:
                reply = await self._attempt(model, request, listener)
                if not reply.flaw:
                    self.unfinished = ""
                return reply
            except BadRequest:
                raise
            except Exception as error:  # The SDKs let through whatever their HTTP library raises.
                problem = self._describe(error)
                wait = _wait_after(error, problem, attempt)
            attempt, self.unfinished = attempt + 1, ""
            listener.retrying(problem, attempt, wait)
            await asyncio.sleep(wait)

    async def _load_model(self) -> Model:
        try:
            self._model = self._model or await asyncio.to_thread(self.service.load)
        except Exception as error:  # The environment may name a bad proxy or certificate.
            raise Refusal(f"No client for {self.service.name}: {self._quote(error)}") from None
        return self._model

    async def _choose_model(self, model: Model) -> str:
        names = [self.model_name] if self.model_name else await model.names()
        if len(names) != 1:
            listed = ", ".join(names[:20])
            if len(names) > 20:
                listed += " and more"
            raise BadRequest(f"Choose with --model: {self.service.name} lists {listed or 'none'}.")
        self.model_name = names[0]
        return self.model_name

    async def _attempt(self, model: Model, request: Request, listener: Listener) -> Reply:
        async with asyncio.timeout(self._timeout) as silence:

            def write(text: str) -> None:
                if not silence.expired():
                    silence.reschedule(asyncio.get_running_loop().time() + self._timeout)
                if text:
                    self.unfinished += sendable(text)
                    listener.wrote(text)

            return await model.reply(await self._choose_model(model), request, write)

    def _describe(self, error: BaseException) -> str:
        who = self.service.name
        if isinstance(error, TimeoutError):
            return f"{who} sent nothing for {self._timeout:g} s (--timeout)."
        if isinstance(error, ServiceError):
            opening = f"{who} answered {error.status}" if error.status else f"{who} failed"
            return f"{opening}: {self._quote(error)}{self._advice(error)}"
        if isinstance(error, ValueError | TypeError | AttributeError | KeyError):
            return f"{who} sent something that is not a reply: {self._quote(error)}"
        advice = ""
        if self.service.base_url and type(error.__cause__).__name__ == "ConnectError":
            advice = " Is the server running?"
        while error.__cause__ and str(error.__cause__):
            error = error.__cause__
        return f"The connection to {who} failed: {self._quote(error)}{advice}"

    def _quote(self, error: BaseException) -> str:
        text = " ".join(self.service.without_key(str(error) or type(error).__name__).split())
        text = text[:_MESSAGE_LENGTH]
        return text if text.endswith((".", "?", "!")) else f"{text}."

    def _advice(self, error: ServiceError) -> str:
        url, status = self.service.base_url, error.status
        if status == 413 or (status == 400 and _TOO_LONG.search(str(error))):
            return " Attach less, or start afresh with /clear."
        # Gemini answers a bad key with status 400.
        if status == 401 or (status == 400 and "API key" in str(error)):
            if not self.service.key_variable:
                return " No key was sent. Name the variable that has it with --api-key-env."
            return f" Check {self.service.key_variable}."
        if status == 404 and url and not url.rstrip("/").endswith("/v1"):
            return " Most servers' --base-url ends in /v1."
        return " Check --model." if status == 404 else ""


def _wait_after(error: Exception, problem: str, attempt: int) -> float:
    """Return the seconds to wait before the next attempt, or raise if there is to be none."""
    status, asked = (error.status, error.wait) if isinstance(error, ServiceError) else (None, None)
    if status and status < 500 and status not in (408, 429):
        raise BadRequest(problem)
    if asked and asked > LONGEST_WAIT:
        raise Refusal(f"{problem} It asks for a pause of {math.ceil(asked):,} s: try again then.")
    if attempt == ATTEMPTS:
        raise Refusal(f"{problem} Gave up after {ATTEMPTS} attempts.")
    return FIRST_BACKOFF * 2.0 ** (attempt - 1) if asked is None else asked
