"""What each client makes of an `apply_patch` call. tests/real_clients holds us to the real ones."""

import pytest

from proxy.agents.registry import AGENTS
from proxy.hooks.predict import PredictedWrite
from proxy.util.errors import Refusal

NESTED = b"    def f():\n        x\ndef f():\n        x\n"
MIXED = b"a\r\nb\r\nc\r\nd\ne\nf\ng\n"


def result(tmp_path, agent, old, body, opening="*** Update File: a\n", **message):
    """The content of `a` afterwards."""
    patch, path = f"*** Begin Patch\n{opening}{body}*** End Patch\n", str(tmp_path / "a")
    arguments = {AGENTS[agent].file_tools.patch_field: patch}
    call = AGENTS[agent].call("apply_patch", arguments, str(tmp_path), message)
    return PredictedWrite.of(call, {path: old}.get).new[path]


@pytest.mark.parametrize(
    ("agent", "old", "body", "new"),
    [
        ("codex", NESTED, "@@ def f():\n-        x\n", b"    def f():\n        x\ndef f():\n"),
        ("codex", NESTED, "@@     def f():\n-        x\n", b"    def f():\ndef f():\n        x\n"),
        ("codex", b"x\ny\nx\n\n", "@@\n-x\n\n", b"x\ny\n\n"),
        ("codex", b"x\n\nx\n", "@@\n\n-x\n", b"x\n\n"),
        ("codex", b"x\ny\n", "@@\n-x\n\n", b"y\n"),
        ("codex", b"x\n", "@@\n-x\n+y\r\n", b"y\n"),
        ("codex", b"  x \ny\n", "@@\n x\n-y\n", b"  x \n"),
        (
            "opencode",
            NESTED,
            "@@     def f():\n-        x\n",
            b"    def f():\n        x\ndef f():\n",
        ),
        ("opencode", b"x\n\nx\n", "@@\n\n-x\n", b"\nx\n"),
        ("opencode", b"x\n", "@@\n-x\n+y\r\n", b"y\r\n"),
        ("opencode", b"x\r\nx\n", "@@\n-x\n", b"x\r\n"),
        ("opencode", b"a\nx\nb\nx\n", "@@ a\n@@ b\n-x\n", b"a\nx\nb\n"),
        ("copilot-cli", MIXED, "@@\n-g\n", b"a\r\nb\r\nc\r\nd\r\ne\r\nf\r\n"),
        ("copilot-cli", b"a\nb\n", "@@ a\n+x\n", b"a\nx\nb\n"),
    ],
)
def test_results(tmp_path, agent, old, body, new):
    assert result(tmp_path, agent, old, body) == new


@pytest.mark.parametrize(
    ("agent", "old", "body", "cause"),
    [
        ("codex", b"a\nb\nx\n", "@@ a\n@@ b\n-x\n", "one `@@` line"),
        ("codex", b"x\n", "@@ -1 +1 @@\n-x\n+y\n", "no line numbers"),
        ("codex", b"x\n", "*** Move to: b\n", "Even a move needs one"),
        ("codex", b"x\n", "-x\n*** End Patch\n*** Begin Patch\n*** Add File: b\n+b\n", "twice"),
        ("codex", b"x\n", "*** Move to: a\n@@\n-x\n+y\n", "names .* twice"),
        ("opencode", b"x\n", "-x\n+y\n", "starts a hunk"),
        ("opencode", b"x\ny\n", "@@\n-x\n*** End of File\n@@\n-y\n", "the next file"),
        ("copilot-cli", b"  x\nx\n", "@@\n-x\n+y\n", "at line 1"),
        ("copilot-cli", b"k\n\nx\ny\n", "@@\n \n x\n-y\n", "can garble"),
        ("copilot-cli", b"\xef\xbb\xbfx\n", "@@\n-x\n+y\n", "byte order mark"),
    ],
)
def test_what_the_client_would_refuse_or_get_wrong_is_refused(tmp_path, agent, old, body, cause):
    with pytest.raises(Refusal, match=cause):
        result(tmp_path, agent, old, body)


def test_a_patch_may_name_codexs_environment_unless_that_is_another_machine(tmp_path):
    opening = "*** Environment ID: local\n*** Add File: a\n"
    assert result(tmp_path, "codex", None, "+a\n", opening) == b"a\n"
    with pytest.raises(Refusal, match="another machine"):
        result(tmp_path, "codex", None, "+a\n", opening, tool_target_is_remote=True)


def test_copilots_edit_also_takes_its_line_ending_from_the_first_five_lines():
    call = AGENTS["copilot-cli"].call("edit", {"path": "a", "old_str": "f", "new_str": "1\n2"}, "/")
    assert call.result(MIXED) == MIXED.replace(b"f", b"1\r\n2")
