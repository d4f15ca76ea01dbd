import json

import pytest

from proxy.agents.registry import AGENTS
from proxy.background import output
from proxy.background.transcript import Transcript
from tests.support.credentials import github_token


def read(agent, *lines):
    """The transcript of these events and lines, what it wrote, and the ids that it reported."""
    written, ids = [], []
    transcript = Transcript(agent and AGENTS[agent].headless, "/shop", written.append, ids.append)
    for line in lines:
        transcript.take_output(line if isinstance(line, str) else json.dumps(line))
    transcript.end_message()
    return transcript, "\n".join(written).split("\n"), ids


def fragment(text):
    return {"type": "message", "role": "assistant", "content": text, "delta": True}


def test_fragments_are_joined_and_the_last_message_is_the_closing_words():
    transcript, lines, ids = read(
        "gemini-cli",
        {"type": "init", "session_id": "abc-1"},
        *map(fragment, ["I will ", "look."]),
        {"type": "tool_use", "tool_name": "read_file", "parameters": {"file_path": "/shop/a.py"}},
        {"type": "tool_result", "output": "1\n2\n3\n4\n5\n6\n7\n"},
        *map(fragment, ["VAT is ", "added.\nTests", " pass."]),
    )
    result = [f"    {line}" for line in (*"123456", "… and 1 more line")]
    assert lines == ["I will look.", "> read_file a.py", *result, "VAT is added.", "Tests pass."]
    assert (transcript.closing_words, ids) == ("VAT is added.\nTests pass.", ["abc-1"])


def test_an_id_that_could_be_an_option_is_not_taken():
    assert read("codex", {"type": "thread.started", "thread_id": "--last"})[2] == [""]


def test_plain_text_loses_its_colours_and_its_tokens(tmp_path):
    printed = ["\x1b[32mok\x1b[0m\r", "10%\r100%", f"got {github_token()}", "{not json"]
    transcript, lines, _ = read(None, *printed)
    log = output.OutputLog(str(tmp_path))
    log.open()
    for line in lines:
        log.add(line)
    assert output.read(str(tmp_path)) == "ok\n100%\ngot ********\n{not json\n"
    assert transcript.closing_words == "ok\n100%\ngot ********\n{not json"


@pytest.mark.parametrize("prefix", ["", "[web] | "])
@pytest.mark.parametrize("way", ["output", "errors", "fragments", "result", "cut off"])
def test_a_private_key_over_several_lines_is_masked(way, prefix):
    body = [*(f"Made{n:02}Up+/" * 6 for n in range(30)), "Up7=="]
    begin, end = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
    after = ["text"] * 8 if way == "cut off" else [end]
    printed = [prefix + line for line in (begin, "Proc-Type: 4", "", *body, *after)]
    printed.append("ThisLongWordIsNoPartOfIt")
    written = []
    transcript = Transcript(AGENTS["gemini-cli"].headless, "/shop", written.append, len)
    if way == "errors":
        for line in printed:
            transcript.take_error(line)
            transcript.take_output("between")
    else:
        events = {
            "fragments": [{"type": "init"}, *(fragment(f"{line}\n") for line in printed)],
            "result": [
                {"type": "tool_result", "output": "\n".join(printed)},
                fragment(printed[-1]),
            ],
        }
        for line in map(json.dumps, events[way]) if way in events else printed:
            transcript.take_output(line)
    transcript.end_message()
    assert "Up" not in "\n".join([*written, transcript.closing_words])
    assert printed[-1] in written and "********" in "".join(written)


@pytest.mark.parametrize("agent", AGENTS)
def test_an_event_of_an_unexpected_shape_is_passed_over(agent):
    kinds = ["assistant", "result", "error", "text", "tool_use", "item.completed", "message", [], 1]
    keys = ["message", "item", "part", "data", "error", "content", "parameters"]
    odd = [{"type": k} | dict.fromkeys(keys, v) for k in kinds for v in (None, 1, [[]], {"a": {}})]
    transcript, lines, _ = read(agent, *odd, "{" * 100_000, "still here")
    assert lines[-1] == "still here" and not transcript.failure


def test_only_the_end_of_the_output_is_kept(tmp_path):
    log = output.OutputLog(str(tmp_path))
    log.add("early")
    assert output.stamp(str(tmp_path)) is None
    log.open()
    assert output.read(str(tmp_path)) == "early\n"
    for number in range(300):
        log.add(f"{number} " + "word " * 1000)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2 * output.PART_SIZE
    numbers = [int(line.split()[0]) for line in output.read(str(tmp_path)).splitlines()]
    assert len(numbers) > 100 and numbers == [*range(numbers[0], 300)]
    assert output.read(str(tmp_path), 6000).startswith("299 word")


def test_a_failure_is_shown_once_and_is_not_the_closing_words():
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Log in."}]}}
    failed = {"type": "result", "is_error": True, "result": "Log in."}
    transcript, lines, _ = read("claude-code", said, failed)
    assert (lines, transcript.failure, transcript.closing_words) == (["Log in."], "Log in.", "")
