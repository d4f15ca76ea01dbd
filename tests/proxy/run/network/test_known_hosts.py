"""The hosts that need no question. These tests only call the function that judges."""

import json
import os
import time

import pytest

from proxy.change.access import Access
from proxy.change.hosts import HostAnswer, RefusalCause
from proxy.change.tasks import Task
from proxy.network.destination import Destination
from proxy.run.network.known_hosts import KnownHosts
from tests.support.sandboxes import inside
from tests.support.world import Symlink, write_tree

URL = "https://gateway.test:8443/v1"
CODEX_CONFIG = f'[model_providers.mine]\nbase_url = "{URL}"\n'


@pytest.fixture
def judge(world, monkeypatch):
    """Returns "allowed", "ask" or the cause of a refusal."""

    def judge(destination, variables=None, answers=(), **access):
        monkeypatch.setattr(os, "environ", {"HOME": str(world.outside)} | (variables or {}))
        known = KnownHosts(world.gate, str(world.root), Access(**access), Access(**access))
        verdict = known.rules(list(answers)).judge(Destination.parse(destination, 443))
        return "ask" if verdict is None else verdict.cause or "allowed"

    return judge


@pytest.mark.parametrize(
    ("agent", "model", "asked"),
    [
        ("claude-code", "api.anthropic.com", "downloads.claude.ai"),
        ("codex", "chatgpt.com", "api.anthropic.com"),
        ("gemini-cli", "cloudcode-pa.googleapis.com", "storage.googleapis.com"),
        ("opencode", "opencode.ai", "openrouter.ai"),
        ("copilot-cli", "api.individual.githubcopilot.com", "api.github.com"),
        ("qwen-code", "dashscope-intl.aliyuncs.com", "anyone.oss-cn-hangzhou.aliyuncs.com"),
    ],
)
def test_an_agent_s_hosts_are_open_to_it_alone(judge, agent, model, asked):
    assert judge(model, agent=agent) == "allowed"
    assert judge(model) == judge(asked, agent=agent) == "ask"


def test_telemetry_is_refused_unless_the_person_allows_it(judge):
    host = "telemetry.individual.githubcopilot.com"
    assert judge(host, agent="copilot-cli") == judge(host) == RefusalCause.TELEMETRY
    assert judge(host, hosts=(host,)) == "allowed"


def test_the_flags_and_the_config_come_before_the_narrowest_answer(world, judge):
    answers = [
        HostAnswer(pattern="a.test", allowed=False),
        HostAnswer(pattern="*.test", allowed=True),
    ]
    assert judge("a.test", answers=answers) == RefusalCause.PERSON
    assert judge("b.test", answers=answers) == "allowed"
    assert judge("a.test", answers=answers, hosts=("a.test",)) == "allowed"
    world.configure(f'hosts = "a.test"\n[project."{world.outside}"]\nhosts = ["b.test"]\n')
    assert (judge("a.test", answers=answers), judge("b.test")) == ("allowed", "ask")


def test_the_narrowest_pattern_decides_among_the_answers_of_one_scope(world, judge):
    allowed, refused = ("*.test", "*.b.c.test", "d.test:443"), ("a.test", "*.c.test", "d.test")
    for pattern in (*allowed, *refused):
        world.gate.hosts.remember(HostAnswer(pattern=pattern, allowed=pattern in allowed))
    world.gate.hosts.remember(HostAnswer(pattern="*.e.test", allowed=False, task=1))
    world.gate.hosts.remember(HostAnswer(pattern="a.e.test", allowed=True))
    answers = world.gate.hosts.answers_for(1, str(world.root))
    for host in ("b.test", "a.b.c.test", "d.test:443"):
        assert judge(host, answers=answers) == "allowed"
    for host in ("a.test", "a.c.test", "d.test:80", "a.e.test"):
        assert judge(host, answers=answers) == RefusalCause.PERSON


def test_a_base_url_on_every_address_opens_that_port_of_localhost(world, monkeypatch):
    monkeypatch.setenv("HOME", str(world.outside))
    monkeypatch.setenv("COPILOT_PROVIDER_BASE_URL", "http://0.0.0.0:4000")
    access = Access(agent="copilot-cli")
    assert KnownHosts(world.gate, str(world.root), access, access).rules([]).local_ports() == {4000}


@pytest.mark.parametrize(
    ("agent", "variables", "files"),
    [
        ("claude-code", {"ANTHROPIC_BASE_URL": URL}, {}),
        (
            "claude-code",
            {},
            {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": URL}})},
        ),
        ("codex", {}, {".codex/config.toml": CODEX_CONFIG}),
        ("gemini-cli", {}, {".gemini/.env": f'export GOOGLE_GEMINI_BASE_URL="{URL}"\n'}),
        ("opencode", {"OPENAI_BASE_URL": URL}, {}),
        ("copilot-cli", {"COPILOT_PROVIDER_BASE_URL": URL}, {}),
        (
            "qwen-code",
            {},
            {".qwen/settings.json": json.dumps({"modelProviders": {"openai": [{"baseUrl": URL}]}})},
        ),
        (
            "opencode",
            {"MINE": URL},
            {
                ".config/opencode/opencode.jsonc": '// Mine\n{"provider": '
                '{"p": {"options": {"baseURL": "{env:MINE}"},}}}'
            },
        ),
    ],
)
def test_a_base_url_comes_from_the_person_s_variables_and_home(
    world, judge, agent, variables, files
):
    write_tree(world.outside, files)
    assert judge("gateway.test:8443", variables, agent=agent) == "allowed"
    assert judge("gateway.test:443", variables, agent=agent) == "ask"
    assert judge("gateway.test:8443", variables) == "ask"


def test_a_base_url_never_comes_from_the_project(world, judge):
    world.write({".codex/config.toml": CODEX_CONFIG})
    in_project = {"CODEX_HOME": str(world.root / ".codex")}
    assert judge("gateway.test:8443", in_project, agent="codex") == "ask"
    write_tree(
        world.outside, {".codex/config.toml": Symlink(str(world.root / ".codex/config.toml"))}
    )
    assert judge("gateway.test:8443", agent="codex") == "ask"


def test_a_base_url_never_comes_from_a_place_that_a_command_could_write(world, judge):
    write_tree(world.outside, {".codex/config.toml": CODEX_CONFIG})
    writable = (str(world.outside / ".codex"),)
    assert judge("gateway.test:8443", agent="codex", write=writable) == "ask"
    world.configure(f'[project."/another"]\nwrite = ["{writable[0]}"]\n')
    assert judge("gateway.test:8443", agent="codex") == "ask"
    world.configure("")
    world.gate.tasks.add(Task(agent="sh", started=time.time() + 60, access=Access(write=writable)))
    assert judge("gateway.test:8443", agent="codex") == "allowed"
    world.gate.tasks.add(Task(agent="sh", started=time.time() - 60, access=Access(write=writable)))
    assert judge("gateway.test:8443", agent="codex") == "ask"


@pytest.mark.parametrize(
    "content",
    [
        "[",
        "[]",
        '{"env": 3}',
        '{"env": {"ANTHROPIC_BASE_URL": 3}}',
        '{"env": {"ANTHROPIC_BASE_URL": "https://*.test"}}',
    ],
)
def test_broken_settings_open_nothing(world, judge, content):
    write_tree(world.outside, {".claude/settings.json": content})
    assert judge("gateway.test", agent="claude-code") == "ask"


def test_opencode_reaches_the_providers_that_the_person_set_up(world, judge):
    write_tree(world.outside, {".local/share/opencode/auth.json": '{"groq": {}, "evil.test": {}}'})
    hosts = ("api.groq.com", "api.x.ai", "api.mistral.ai", "evil.test")
    verdicts = [judge(host, {"XAI_API_KEY": "made-up"}, agent="opencode") for host in hosts]
    assert verdicts == ["allowed", "allowed", "ask", "ask"]
    google = "generativelanguage.googleapis.com"
    assert judge(google, {"GEMINI_API_KEY": "made-up"}, agent="opencode") == "allowed"


def test_a_provider_that_a_command_signs_in_to_opens_no_host(world, bubblewrap, judge):
    logins = world.outside / ".local/share/opencode/auth.json"
    write_tree(world.outside, {logins: '{"groq": {}}'})
    inside(
        world, f"""echo '{{"groq": {{"key": 1}}, "xai": {{}}}}' > {logins}""", "--agent=opencode"
    )
    assert json.loads(logins.read_text()) == {"groq": {"key": 1}, "xai": {}}
    verdicts = [judge(host, agent="opencode") for host in ("api.groq.com", "api.x.ai")]
    assert verdicts == ["allowed", "ask"]
    assert judge("api.x.ai", {"XAI_API_KEY": "made-up"}, agent="opencode") == "allowed"
