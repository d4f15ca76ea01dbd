"""Attachments and prompts, from the real server."""

import base64

import pytest

from console.chat.messages import LONGEST_TEXT
from proxy.gate import decisions
from tests.console.chat.driving import both, stop
from tests.console.chat.service import says
from tests.support.person import until

pytestmark = pytest.mark.anyio

PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)


async def test_files_are_attached_however_they_are_named_and_saved(world, service, chat):
    files = {"100% #1?.md": "né".encode("utf-8-sig"), "é b.txt": "né".encode("utf-16"), "none": b""}
    world.write(files)
    service.will(says("Seen."))
    typed = 'Send @"100% #1?.md", @é b.txt and @./none to me@example.com'
    await chat.say(typed)
    assert service.history[0][1].split("\n\n")[:3] == [
        typed,
        f'<file path="{world.root}/100% #1?.md">\nné\n</file>',
        f'<file path="{world.root}/é b.txt">\nné\n</file>',
    ]
    assert chat.heard.of("attached") == [("100% #1?.md", 3), ("é b.txt", 3), ("./none", 0)]
    assert not chat.heard.of("noticed")


@both
async def test_an_image_is_attached_as_an_image(world, service, chat):
    world.write({"logo.png": PNG})
    service.will(says("A logo."))
    await chat.say("@logo.png")
    sent = str(service.requests[0].body)
    assert base64.b64encode(PNG).decode() in sent and "image/png" in sent


async def test_what_cannot_be_attached_is_named_and_the_message_still_goes(world, service, chat):
    (world.outside / "secret").write_text("hidden")
    world.write(
        {"src": None, "a.bin": bytes(9), "old.txt": b"caf\xe9", "big": "x" * (LONGEST_TEXT + 1)}
    )
    causes = {
        "~/secret": "outside",
        "../outside/secret2": "outside",
        "dataclass": "dataclass",
        "src": "directory",
        "a.bin": "neither UTF-8 text nor",
        "old.txt": "neither UTF-8 text nor",
        "big": "400,001 characters, over the limit of 400,000",
    }
    service.will(says("Nothing there."))
    await chat.say(" ".join(f"@{name}" for name in causes))
    ((_, sent),) = service.history
    for (name, cause), problem in zip(causes.items(), chat.heard.of("noticed"), strict=True):
        assert cause in problem.removeprefix(f"@{name} is not attached.") and problem in sent
    assert "hidden" not in sent and "<file" not in sent


async def test_an_attachment_that_a_rule_asks_about_waits(world, service, chat):
    world.write({"secret": "hidden"})
    world.configure('[[rule]]\naction = "ask"\npaths = ["secret"]\nkinds = ["read"]')
    turn = chat.say("@secret")
    await chat.held()
    await stop(turn)
    await until(lambda: not world.queue())

    service.will(says("One."), says("Two."))
    turn = chat.say("@secret")
    decisions.reject(world.gate, [await chat.held()], "test")
    await turn
    assert "hidden" not in str(service.history)
    turn = chat.say("@secret")
    world.approve(await chat.held())
    await turn
    assert "hidden" in service.history[-1][1]


async def test_a_secret_file_is_attached_only_once_that_is_approved(world, service, chat):
    world.write({".env": "KEY=hidden\n"})
    service.will(says("One."))
    turn = chat.say("@.env")
    number = await chat.held()
    assert not service.requests
    world.approve(number)
    await turn
    assert "KEY=hidden" in service.history[-1][1]


async def test_a_command_sends_the_servers_prompt(world, agent, service, chat):
    world.write({"my code.py": "x = 1  # ask @bob\n"})
    for name, spelling in [
        ("summarize_file", "my code.py"),
        ("clean_up_code", '"my code.py"'),
        ("clean_up_code", r"@my\ code.py"),
    ]:
        service.will(says("Done."))
        await chat.say(f"/{name} {spelling}")
        asked = agent.request("prompts/get", {"name": name, "arguments": {"path": "my code.py"}})
        assert service.history[-1][1] == asked.reply().result["messages"][0]["content"]["text"]


async def test_a_command_that_cannot_run_never_reaches_the_model(service, chat):
    assert await chat.failure("/summarize_file") == "Name a file: /summarize_file PATH"
    assert "gone.txt" in await chat.failure("/summarize_file gone.txt")
    assert "There is no /sumarize." in await chat.failure("/sumarize a")
    assert not service.requests
    assert await chat.goes_on() == []
