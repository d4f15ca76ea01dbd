"""Questions about hosts, and a run's hosts and ports, in the console."""

import pytest

from tests.support.sandboxes import shell

pytestmark = pytest.mark.anyio


async def test_each_answer_is_one_key_and_can_be_taken_back(world, network, person):
    service = network.web()
    network.web("one.test", 8000)
    world.configure("hold = 0\n")
    with shell(world) as sh:
        sh("curl -s 'http://{one,two,three,four}.test:8000/'")
        await person.sees("4 waiting")
        for name, key in (("one", "a"), ("two", "P"), ("three", "G"), ("four", "N")):
            await person.sees(f"sh asks to connect to {name}.test:8000", "P in project", "N refuse")
            await person.decide(key)
        await person.sees("nothing waiting")
        assert [(a["host"], a["allowed"], a["scope"]) for a in world.json("hosts")] == [
            ("four.test", False, "task"),
            ("one.test", True, "task"),
            ("two.test", True, "project"),
            ("three.test", True, "everywhere"),
        ]

        await person.click("refused  │")
        await person.press("minus")
        await person.answer("four.test will no longer be refused for task 1")
        await person.sees("Forgot")
        await person.press("plus")
        await person.answer("Open a host or a port", str(service.port))
        await person.sees(f"Allowed localhost:{service.port}")
        await person.until(lambda: "hello" in sh(f"curl -s {service.url}"))
        sh("curl -s http://one.test:8000/ > made")
    await person.sees("Reached ", "Refused ", "Press i for more")
    await person.press("i")
    await person.sees("Hosts", "one.test  ", " B sent", "two.test  refused", "four.test  nobody")
