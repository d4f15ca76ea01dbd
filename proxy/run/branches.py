"""Create a branch in the real repository from the commits that a command made in its workspace."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from proxy.disk.git.command import git
from proxy.disk.git.repository import Repository
from proxy.queue.state import Gate
from proxy.run.finish import trim_run_folder
from proxy.util.errors import Refusal
from proxy.util.paths import relative
from proxy.workspace import run_folders
from proxy.workspace.private_repository import own_refs, own_work
from proxy.workspace.workspace import Workspace

_OBJECT_FILE = re.compile(r"[0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.(pack|idx)")


class CreatedBranch(NamedTuple):
    root: str
    commit: str
    commits: int  # This counts the commits that the user's HEAD lacks.
    others: list[str]  # These other branches of the workspace also have new commits.


def branch(gate: Gate, task: int, name: str, source: str = "") -> CreatedBranch:
    """Create the branch `name` from the HEAD of the task's workspace, or from its branch `source`.

    The task's command may still be running.
    """
    gate.tasks.get(task)
    for record in run_folders.records(gate, task):
        workspace = Workspace(record.root, record.folder)
        if os.path.isdir(workspace.path) and (refs := own_work(workspace.files, workspace.root)):
            created = _create_branch(gate, workspace, refs, name, source)
            if record.ended and not own_work(workspace.files, workspace.root):
                others = tuple(top for top in record.repositories if top != workspace.root)
                trim_run_folder(replace(record, repositories=others))
            return created
    raise Refusal(
        f"Task {task} has no commits of its own: it made none, they are in the project already, "
        "or they were kept for longer than keep_days."
    )


def _create_branch(
    gate: Gate, workspace: Workspace, refs: dict[str, str], name: str, source: str
) -> CreatedBranch:
    root, ref = workspace.root, f"refs/heads/{name}"
    if not (real := Repository.at(root)):
        raise Refusal(f"{root} is not the top of a git repository. Run `git init` there first.")
    try:
        git(root, "check-ref-format", "--branch", name)
        git(root, "check-ref-format", ref)
    except Refusal:
        raise Refusal(f"Git does not take {name!r} as the name of a branch.") from None
    if ref.encode() in git(root, "for-each-ref", "--format=%(refname)", ref).split():
        raise Refusal(f"There is a branch {name} already. Choose another name.")
    if real.head().branch == ref:  # The index would seem to delete every file.
        raise Refusal(
            f"You are on {name}, which has no commit yet. Choose another name, and then move to it "
            "with `git reset NAME`."
        )
    branches = {r.removeprefix("refs/heads/"): c for r, c in refs.items() if "/heads/" in r}
    commit = _choose_commit(refs, branches, source)
    with run_folders.new_folder(gate) as folder:
        _make_clean_repository(workspace, real, folder, commit)
        options = "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"
        checked = "-c", "fetch.fsckObjects=true", "-c", "protocol.file.allow=always"
        git(root, *checked, "fetch", *options, "--no-auto-gc", folder, "refs/heads/taken")
    git(root, "update-ref", "-m", "writegate branch", ref, commit, "")
    commits = int(git(root, "rev-list", "--count", "--ignore-missing", commit, "--not", "HEAD"))
    left = own_refs(workspace.files, root)
    return CreatedBranch(root, commit, commits, [b for b in branches if f"refs/heads/{b}" in left])


def _choose_commit(refs: dict[str, str], branches: dict[str, str], source: str) -> str:
    """Return the commit that the new branch starts at, or refuse if the choice is unclear."""
    if source in branches:
        return branches[source]
    if not source and "HEAD" in refs:
        return refs["HEAD"]
    if not source and len({*branches.values()}) == 1:
        return next(iter(branches.values()))
    if not branches and not source:
        raise Refusal("The task made only a stash. `writegate run --resume` brings it back.")
    known = ", ".join(sorted(branches)) or "none"
    raise Refusal(f"Name one of the task's branches with --from. Those with new commits: {known}.")


def _make_clean_repository(
    workspace: Workspace, real: Repository, folder: str, commit: str
) -> None:
    """Make a bare repository with the workspace's objects, but none of its hooks or settings."""
    algorithm = "sha1" if len(commit) == 40 else "sha256"
    git(folder, "init", "--quiet", "--bare", "--template=", f"--object-format={algorithm}")
    objects = os.path.join(workspace.root, ".git", "objects")
    for path in workspace.files.files_under(objects):
        if _OBJECT_FILE.fullmatch(name := relative(path, objects)):
            (target := Path(folder, "objects", name)).parent.mkdir(exist_ok=True)
            with workspace.files.open(path) as given, target.open("wb") as taken:
                shutil.copyfileobj(given, taken)
    Path(folder, "objects", "info", "alternates").write_bytes(os.fsencode(real.objects) + b"\n")
    shallow = Path(real.common, "shallow")
    if shallow.exists():
        shutil.copy(shallow, folder)
    git(folder, "--git-dir=.", "update-ref", "refs/heads/taken", commit)
