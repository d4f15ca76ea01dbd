"""Resources, prompts and completion obey the same roots, rules and limits as the tools."""

import base64

import pytest

from tests.support.world import Symlink, write_tree

DENY_ENV = '[[rule]]\naction = "deny"\npaths = ["**/*.env"]\n'


def resource(agent, uri):
    return agent.request("resources/read", {"uri": uri}).reply()


def prompt(agent, name, **arguments):
    return agent.request("prompts/get", {"name": name, "arguments": arguments}).reply()


def completion(agent, typed, ref=None):
    ref = ref or {"type": "ref/prompt", "name": "summarize_file"}
    params = {"ref": ref, "argument": {"name": "path", "value": typed}}
    return agent.request("completion/complete", params).reply().result["completion"]


def test_they_are_announced_and_listed(agent):
    assert {"resources", "prompts", "completions"} <= set(agent.hello.result["capabilities"])
    assert agent.request("resources/list").reply().result["resources"] == []
    (template,) = agent.request("resources/templates/list").reply().result["resourceTemplates"]
    assert template["uriTemplate"] == "file://{path}"
    prompts = agent.request("prompts/list").reply().result["prompts"]
    assert [prompt["name"] for prompt in prompts] == ["summarize_file", "clean_up_code"]


def test_a_resource_is_found_however_its_uri_is_spelled(world, agent):
    world.write({"a b/é.md": "one\r\ntwo"})
    path = world.root / "a b/é.md"
    for uri in (path.as_uri(), f"file://{path}", "file://a b/é.md", "file://a%20b%2F%C3%A9.md"):
        (found,) = resource(agent, uri).result["contents"]
        assert (found["uri"], found["text"]) == (uri, "one\r\ntwo")


@pytest.mark.parametrize(
    ("name", "data", "mime"),
    [
        ("a.png", b"\x89PNG\0\1", "image/png"),
        ("old.txt", b"caf\xe9", "text/plain"),
        ("a.pdf", b"%PDF-1.4\n", "application/pdf"),
    ],
)
def test_what_is_not_text_comes_as_its_exact_bytes(world, agent, name, data, mime):
    world.write({name: data})
    (found,) = resource(agent, f"file://{name}").result["contents"]
    assert (base64.b64decode(found["blob"]), found["mimeType"]) == (data, mime)


def test_a_prompt_holds_the_file_in_a_fence_that_it_cannot_close(world, agent):
    world.write({"{a}.md": "```\ncode\n```\n"})
    for name in ("summarize_file", "clean_up_code"):
        (message,) = prompt(agent, name, path="{a}.md").result["messages"]
        assert str(world.root / "{a}.md") in message["content"]["text"]
        assert message["content"]["text"].endswith("\n````\n```\ncode\n```\n````")


def test_bad_requests_name_their_cause(world, agent):
    world.write({"folder": None})
    assert "No such file" in resource(agent, "file://missing").refusal
    assert "is a directory" in resource(agent, "file://folder").refusal
    assert "Only file://" in resource(agent, "note://a").refusal
    assert "Unknown prompt" in prompt(agent, "other", path="a").refusal
    assert "needs the argument `path`" in prompt(agent, "summarize_file").refusal


def test_a_missing_resource_has_the_code_that_the_clients_version_of_mcp_gives_it(world, agent):
    uri = {"uri": "file://missing"}
    error = resource(agent, **uri).error
    assert (error["code"], error["data"]) == (-32002, uri)
    assert resource(agent, "file://.").error["code"] == -32602
    assert prompt(agent, "summarize_file", path="missing").error["code"] == -32602
    modern = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    sent = world.launch(world.root).request("resources/read", uri | {"_meta": modern})
    assert (sent.reply().error["code"], sent.reply().error["data"]) == (-32602, uri)


def test_roots_rules_and_limits_bind_every_route(world):
    write_tree(world.outside, {"secret": "s"})
    world.write({"a.env": "s", "link": Symlink(world.outside), "big": "x" * 2000})
    world.configure(DENY_ENV)
    agent = world.serve("--max-file-size", "1KB")
    for path, cause in {
        "../outside/secret": "outside allowed",
        "link/secret": "outside allowed",
        "a.env": "rule 1 denies",
        "big": "--max-file-size",
    }.items():
        assert cause in resource(agent, f"file://{path}").refusal
        assert cause in prompt(agent, "clean_up_code", path=path).refusal
    assert completion(agent, "")["values"] == ["big"]
    for typed in ("a.", "link/", "../outside/", f"{world.outside}/"):
        assert completion(agent, typed)["values"] == []


def test_a_reply_that_would_drop_the_connection_is_refused(world, agent):
    world.write({"quotes": '"' * 6_000_000})
    assert "too large for one reply" in resource(agent, "file://quotes").refusal
    assert "too large for one reply" in prompt(agent, "summarize_file", path="quotes").refusal


def test_a_rule_that_asks_holds_the_read(world):
    world.write({"diary": "dear"})
    world.configure('[[rule]]\naction = "ask"\nkinds = ["read"]\npaths = ["diary"]\n')
    sent = world.serve().request("resources/read", {"uri": "file://diary"})
    world.approve(world.waiting()[0].id)
    assert sent.reply().result["contents"][0]["text"] == "dear"


def test_staged_changes_are_read(world):
    agent = world.serve("--stage")
    assert agent.call("write_file", path="new/a.txt", content="staged").ok
    assert resource(agent, "file://new/a.txt").result["contents"][0]["text"] == "staged"
    assert "staged" in str(prompt(agent, "summarize_file", path="new/a.txt").result)
    assert completion(agent, "new/")["values"] == ["new/a.txt"]


def test_paths_are_completed_as_they_were_typed(world, agent):
    world.write({"src/App.py": "", "src/api/x": "", "src/.hidden": "", "see": Symlink("src")})
    assert completion(agent, "")["values"] == ["see/", "src/"]
    assert completion(agent, "src/ap")["values"] == ["src/App.py", "src/api/"]
    assert completion(agent, "src/.")["values"] == ["src/.hidden"]
    assert completion(agent, str(world.root)[:-2])["values"] == [f"{world.root}/"]
    template = {"type": "ref/resource", "uri": "file://{path}"}
    assert completion(agent, f"{world.root}/sr", template)["values"] == [f"{world.root}/src/"]


def test_a_long_completion_says_that_there_is_more(world, agent):
    world.write({f"f{number}": "" for number in range(120)})
    found = completion(agent, "f")
    assert (len(found["values"]), found["total"], found["hasMore"]) == (100, 120, True)
