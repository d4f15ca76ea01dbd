"""Driving a conversation from a test."""

import asyncio

import pytest
from textual import events

from console.chat.conversation import Conversation
from console.chat.model_client import ModelClient
from console.chat.models.service import Service
from console.chat.screen.held import PAUSE_SECONDS
from proxy.util.errors import Refusal
from tests.console.chat.service import Gemini, OpenAI, says
from tests.support.person import Person, until
from tests.support.wire import DEADLINE

KEY = "AIza-a-key-for-tests"

both = pytest.mark.parametrize("api", [Gemini, OpenAI])
gemini = pytest.mark.parametrize("api", [Gemini])


def conversation_of(world, service, flags=(), *, roots=None, timeout=DEADLINE, rounds=25, model=""):
    asker = ModelClient(Service.from_environment(service.base_url), model, timeout)
    return Conversation(world.gate, [*map(str, roots or [world.root])], flags, asker, rounds)


class Heard:
    """A listener that keeps the arguments of everything that it is told."""

    def __init__(self):
        self.events = []

    def __getattr__(self, name):
        return lambda *arguments: self.events.append((name, arguments))

    def of(self, kind):
        return [a[0] if len(a) == 1 else a for name, a in self.events if name == kind]


class Chat:
    def __init__(self, world, service, flags, **options):
        self.conversation = conversation_of(world, service, flags, **options)
        self._service, self.heard = service, Heard()

    def say(self, text="Go."):
        """Starts a turn. Awaiting it gives the answer."""
        self.heard = Heard()
        return asyncio.create_task(self.conversation.turn(text, self.heard))

    async def failure(self, text="Go."):
        with pytest.raises(Refusal) as raised:
            await self.say(text)
        return str(raised.value)

    async def held(self, count=1):
        """The id of the change that the turn waits for."""
        return (await until(lambda: self.heard.of("held")[count - 1 :]))[0].id

    async def goes_on(self):
        """Takes one more turn, and returns the earlier history as the service accepted it."""
        assert not self._service.script
        self._service.will(says("Still here."))
        assert await self.say("And now?") == "Still here."
        return self._service.history[:-1]


async def stop(turn):
    turn.cancel()
    await asyncio.wait([turn])
    assert turn.cancelled()


class Chatter(Person):
    """Someone at the chat's screen."""

    def types(self, text):
        """With no pause between the keys."""
        for letter in text:
            key = {" ": "space", "\t": "tab", "\n": "enter"}.get(letter, letter)
            self.app.post_message(events.Key(key, letter))

    async def asks(self, text="Go."):
        """Pasted, since the pilot takes a while over each key."""
        self.app.post_message(events.Paste(text))
        await self.until(lambda: self.app.composer.text.endswith(text))
        await self.press("enter")

    async def waits_for_the_answer(self):
        await self.until(lambda: not self.app.busy)

    async def reviews(self, number=1):
        await self.sees(f"#{number} waits for you. Press")
        await self.press("ctrl+r" if self.app.composer.text else "tab")
        await self.pauses()

    async def pauses(self):
        await asyncio.sleep(PAUSE_SECONDS + 0.1)
        await self.until(lambda: self.app.panel.guard.is_open)
