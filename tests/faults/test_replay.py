"""A real history: successive releases of a package from PyPI, replayed as tool calls and undone."""

import subprocess
import sys
import zipfile
from collections import Counter

import pygit2
import pytest

from tests.faults.size import FULL
from tests.support.world import snapshot, write_tree

PACKAGES = {"requests": ["2.27.1", "2.28.2", "2.32.3"]}
if FULL:
    PACKAGES["pip"] = ["21.0", "21.3.1", "22.3.1", "23.3.2", "24.3.1", "25.2"]


@pytest.fixture(scope="module", params=PACKAGES)
def releases(request):
    """Each as its files. Wheels are only unpacked, so none of their code runs."""
    folder = request.config.cache.mkdir("releases")
    found = []
    for version in PACKAGES[name := request.param]:
        if not list(folder.glob(f"{name}-{version}-*.whl")):
            download = ["download", "--no-deps", "--only-binary=:all:", "--retries=0", "-d", folder]
            pip = [sys.executable, "-m", "pip", *download, f"{name}=={version}"]
            if subprocess.run(pip, capture_output=True).returncode:
                pytest.skip(f"pip cannot download {name} {version}")
        with zipfile.ZipFile(next(folder.glob(f"{name}-{version}-*.whl"))) as wheel:
            found.append({path: wheel.read(path) for path in wheel.namelist() if path[-1] != "/"})
    return found


def text_of(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def edits_between(old, new):
    """An edit for each of git's hunks, or None where it takes a write."""
    if (b"\r\n" in old) != (b"\r\n" in new):  # an edit keeps the file's line endings
        return None
    edits, text = [], old.decode()
    for hunk in pygit2.Patch.create_from(old, new).hunks:
        before, after = (
            b"".join(line.raw_content for line in hunk.lines if line.origin in side).decode()
            for side in (" -", " +")
        )
        if not before or text.find(before) != text.rfind(before):
            return None
        text = text.replace(before, after)
        edits.append({"oldText": before, "newText": after})
    return edits


def folders_of(files):
    return {path[:end] for path in files for end, letter in enumerate(path) if letter == "/"}


def calls_between(old, new, unpacked):
    """What an agent would call. It can only copy a binary file, from `unpacked`."""
    old, gone = dict(old), folders_of(old) - folders_of(new)
    for path in sorted(new.keys() - old.keys()):
        name = path.rpartition("/")[2]
        if moved := [p for p in old if p not in new and p.endswith(f"/{name}")]:
            old[path] = old.pop(moved[0])
            yield "move_file", {"source": moved[0], "destination": path}
    for path, data in new.items():
        before = old.get(path)
        if before == data:
            continue
        if text_of(data) is None or text_of(before or b"") is None:
            yield "copy_path", {"from": str(unpacked / path), "to": path, "overwrite": True}
        elif before and data.startswith(before):
            yield "append_text_file", {"path": path, "content": data[len(before) :].decode()}
        elif before and (edits := edits_between(before, data)):
            yield "edit_file", {"path": path, "edits": edits}
        else:
            yield "write_file", {"path": path, "content": data.decode()}
    for path in sorted(old.keys() - new.keys()):
        if not gone & folders_of([path]):
            yield "delete_path", {"path": path}
    for folder in sorted(gone):
        if not gone & folders_of([folder]):
            yield "delete_path", {"path": folder, "recursive": True}


@pytest.mark.proof
@pytest.mark.parametrize("mode", ["held", "staged", "staged-as-one"])
def test_every_release_is_reached_and_undoing_gives_the_first(world, releases, mode, figure):
    trees = [world.base / "releases" / str(number) for number in range(len(releases))]
    for tree, files in zip(trees, releases, strict=True):
        write_tree(tree, files)
    world.write(releases[0])
    flags = [] if mode == "held" else ["--stage"]
    agent, tools = world.serve(*flags, roots=[world.root, trees[0].parent]), Counter()
    for old, new, tree in zip(releases, releases[1:], trees[1:], strict=False):
        before = snapshot(world.root)
        for tool, arguments in calls_between(old, new, tree):
            tools[tool] += 1
            if mode == "held":
                assert world.approved(agent, tool, **arguments).ok
            else:
                assert "is staged" in agent.call(tool, **arguments).ok
        if mode != "held":
            assert snapshot(world.root) == before
        if mode == "staged" or (mode == "staged-as-one" and tree == trees[-1]):
            world.cli("approve", "--all")
        if mode != "staged-as-one" or tree == trees[-1]:
            assert snapshot(world.root) == snapshot(tree)
    assert {"edit_file", "move_file", "delete_path"} <= tools.keys()
    log = [entry.id for entry in world.gate.changes.newest_first()]
    world.cli("undo", *log)
    assert snapshot(world.root) == snapshot(trees[0])
    world.cli("undo", log[0] + 1)
    assert snapshot(world.root) == snapshot(trees[-1]), "and the undo can be undone"
    for tool, count in tools.items():
        figure(f"replay, {mode}: {tool}", count)
