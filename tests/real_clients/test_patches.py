"""Generated patches, given both to our preview and to each client that has `apply_patch`."""

import re
from pathlib import Path

import pytest

from proxy.agents.registry import AGENTS
from proxy.hooks.predict import PredictedWrite
from proxy.util.errors import Refusal
from tests.real_clients.driving import DEADLINE, RealClient
from tests.support.generated_patches import generate

# For each folder, the applier's status is left in a file beside the folder.
EACH_FOLDER = """
for patch in *.patch; do
    (cd "${patch%.patch}" && "$@" "$(cat "../$patch")") > /dev/null 2>&1
    echo $? > "${patch%.patch}.status"
done
"""


def files_in(folder):
    return {str(path): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def lay_out(world, seed, prefix=""):
    case, folder = generate(seed, prefix), world.root / str(seed)
    folder.mkdir()
    for name, content in case.files.items():
        (folder / name).write_bytes(content)
    return case, folder


def preview(agent, arguments, cwd, folder):
    """The folder's files as the person is shown them, or our reason to refuse the patch."""
    before = files_in(folder)
    try:
        forecast = PredictedWrite.of(
            AGENTS[agent].call("apply_patch", arguments, str(cwd)), before.get
        )
    except Refusal as refusal:
        return str(refusal)
    return {path: new for path, new in (before | forecast.new).items() if new is not None}


def test_codexs_own_applier_writes_what_was_shown_and_refuses_what_we_refuse(world):
    previews, faults = {}, []
    for seed in range(1500):
        case, folder = lay_out(world, seed)
        Path(f"{folder}.patch").write_bytes(case.patch.encode())
        previews[seed] = preview("codex", {"command": case.patch}, folder, folder)
    with RealClient(world, "codex+applier", prefix=["sh", "-c", EACH_FOLDER, "sh"]) as client:
        assert client.process.wait(DEADLINE) == 0, client.output
    for seed, shown in previews.items():
        applied = world.read(f"{seed}.status") == b"0\n"
        written = files_in(world.root / str(seed))
        if isinstance(shown, dict):
            agrees = applied and written == shown
        else:  # Codex deletes a file that is moved onto itself.
            agrees = not applied or re.search("names .* twice", shown)
        if not agrees:
            faults.append((seed, generate(seed), shown, applied, written))
    assert not faults, "\n".join(map(repr, [len(faults), *faults[:12]]))
    assert sum(isinstance(shown, dict) for shown in previews.values()) > len(previews) / 2


@pytest.mark.parametrize("name", ["codex", "opencode+patches", "copilot-cli+patches"])
def test_the_tool_writes_what_was_shown(world, name):
    faults, accepted, count = [], 0, 150
    with RealClient(world, name) as client:
        field = AGENTS[client.name].file_tools.patch_field
        for seed in range(count):
            case, folder = lay_out(world, seed, f"{seed}/")
            shown = preview(client.name, {field: case.patch}, world.root, folder)
            if isinstance(shown, str):
                continue
            client.send(client.program.patch_call(case.patch))
            told, accepted = client.result(), accepted + 1
            if files_in(folder) != shown:
                faults.append((seed, case, shown, files_in(folder), told))
    assert not faults, "\n".join(map(repr, [len(faults), *faults[:12]]))
    assert accepted > count / 3
