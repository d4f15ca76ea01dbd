"""Names in any case, numbers and inputs past their limits, and escape sequences in messages."""

import io
import json
import os
import subprocess

import click
import pytest

from console.cli import COMMANDS, main
from console.cli.serve import given_flags
from console.look import keymap
from proxy import system
from proxy.agents import client_config
from proxy.config.file import ConfigFile, parse
from proxy.config.schema import Config
from proxy.history.lookup import Filter
from proxy.util.bounded_read import TooLarge, read_stream
from proxy.util.errors import Refusal
from proxy.util.units import GB, TB
from tests.support.wire import DEADLINE
from tests.support.world import WRITEGATE

ESCAPE = "\x1b]0;title\x07\x9b"
HUGE = "9" * 23
on_posix = pytest.mark.skipif(system.WINDOWS, reason="needs sparse files, pipes and odd names")


def parameters():
    context = click.Context(main)
    return [(name, each) for name in COMMANDS for each in main.get_command(context, name).params]


def make_huge(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, 3 * GB)
    return path


def test_every_name_in_the_config_ignores_case():
    text = """
        theme = "{}"
        notify = "{}"
        dialect = "{}"
        rule = [{{action = "{}", kinds = ["{}"], paths = ["Keys"]}}]
    """
    names = "Color-Blind-Light", "OSC99", "Atlas", "DENY", "Read"
    config = parse(text.format(*names))
    assert config == parse(text.format(*map(str.lower, names)))
    assert (config.theme, config.rule[0].paths) == ("colour-blind-light", ("Keys",))
    assert keymap.resolve({"Approve": ["Ctrl+Y"]}) == {"approve": ("ctrl+y",)}


def test_every_name_on_the_command_line_ignores_case():
    named = [each for _, each in parameters() if isinstance(each.type, click.Choice)]
    assert len(named) > 5
    for parameter in named:
        for name in parameter.type.choices:
            assert parameter.type.convert(name.upper(), parameter, None) == name


def test_a_state_in_the_historys_filter_ignores_case(world, agent):
    number, _ = world.held(agent, "create_directory", path="new")
    assert [entry.id for entry in Filter.parse("State:PENDING").entries(world.gate)] == [number]


def test_every_number_flag_states_its_limit():
    numeric = ("N", "R", "SECONDS", "CHARACTERS", "SIZE")
    checked = set()
    for _, flag in parameters():
        assert not isinstance(flag.type, click.types.IntParamType | click.types.FloatParamType)
        if (flag.metavar or flag.type.name) not in numeric or flag.name in ("task", "supervise"):
            continue
        for value in (HUGE, "9" * 5000, "inf", "nan", "-1"):
            with pytest.raises(click.BadParameter) as refusal:
                given_flags({flag.name: flag.type.convert(value, flag, None)})
            assert value != HUGE or "000" in refusal.value.message or flag.name == "timeout"
        checked.add(flag.name)
    assert checked >= {"limit", "hold", "revision", "remove", "max_rounds", "max_file_size"}


def test_every_number_in_the_config_states_its_limit():
    numbers = [key for key, value in Config() if type(value) in (int, float)]
    assert len(numbers) >= 8
    for key in numbers:
        with pytest.raises(Refusal, match=rf"{key}: should be at most 1,?000.*line 1"):
            parse(f"{key} = {HUGE}")
    largest = parse('hold = 1_000_000\nkeep_size = "1000TB"\nkeep_days = inf')
    assert (largest.hold, largest.keep_size, largest.keep_days) == (10**6, 1000 * TB, float("inf"))


def test_settings_that_were_stored_before_the_limits_still_load():
    assert Config().settings({"hold": 10**9}).hold == 10**9


def test_a_number_past_its_limit_is_a_usage_error(world):
    assert "from 0 to 1,000,000,000" in world.cli("log", "-n", HUGE, status=2).stderr


def test_a_stream_is_read_up_to_its_limit_and_no_further():
    assert read_stream(io.BytesIO(b"abc"), 3, "It") == b"abc"
    assert read_stream(io.BytesIO(b"abc"), 1000 * TB, "It") == b"abc"
    with pytest.raises(TooLarge, match="It is over the limit of 2 B"):
        read_stream(stream := io.BytesIO(b"abcdef"), 2, "It")
    assert stream.tell() == 3


@on_posix
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hook claude-code", "Nothing was written. The hook's input is over the limit of 256 MB."),
        ("comment 1 a -", "The comment is over the limit of 1 MB."),
        ("propose -", "The patch is over the limit of 100 MB"),
    ],
)
@pytest.mark.slow_cases
def test_endless_input_is_refused(world, arguments, message):
    with open("/dev/zero", "rb") as endless:
        where = {"env": world.env, "cwd": world.root, "timeout": DEADLINE}
        command = [*WRITEGATE, *arguments.split()]
        done = subprocess.run(command, stdin=endless, capture_output=True, text=True, **where)
    assert message in done.stdout + done.stderr
    if arguments.startswith("hook"):
        assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"
    else:
        assert done.returncode == 1


@on_posix
def test_a_huge_file_is_refused_by_name(world):
    client = make_huge(world.outside / "client.json")
    refused = world.cli("install", "cursor", world.root, "--config", client, "--yes", status=1)
    assert f"{client} is over the limit of 64 MB" in refused.stderr
    with pytest.raises(TooLarge):
        client_config.settings_mention([str(client)], "key", "true")
    ignore_file = make_huge(world.root / ".gitignore")
    for command in (["checkpoint"], ["run", "--no-sandbox", "--", "true"]):
        refused = world.cli(*command, cwd=world.root, status=1)
        assert f"{ignore_file} is over the limit of 1 MB" in refused.stderr
    config = make_huge(world.state / "config.toml")
    refused = world.cli("serve", world.root, status=1)
    assert f"{config}: The file is over the limit of 1 MB" in refused.stderr


@on_posix
def test_a_config_that_is_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "config.toml")
    config = ConfigFile(str(tmp_path))
    config.current()
    assert "is a pipe" in config.problem


@on_posix
@pytest.mark.parametrize(
    "arguments",
    [
        "propose {}",
        "pending {}",
        "pending --{}",
        "--help --{}",
        "serve {} {}2",
        "chat --prompt a --base-url http://127.0.0.1:1 {}",
    ],
)
def test_a_mistake_is_quoted_with_its_escape_sequences_shown(world, arguments):
    words = [word.replace("{}", ESCAPE) for word in arguments.split()]
    said = world.cli(*words, status=None).stderr
    assert "0;title" in said
    assert said.replace("\n", "").isprintable()
