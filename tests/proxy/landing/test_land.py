"""`writegate land`: the commits hold exactly the approved work, and nothing of the person's."""

import json
import os
import shutil

import pytest

from proxy.gate import edit_proposal
from tests.support.credentials import github_token
from tests.support.world import numbered

pytestmark = pytest.mark.usefixtures("git")
STATE = "git rev-parse HEAD; git ls-files -s; git status -s; git diff; ls -A .git"


def land(project, *flags, task=1, status=0):
    return project.world.cli("land", "--task", task, *flags, status=status)


def log(project):
    """Each commit since the first, with its author and what it does to each path."""
    listed = project.sh("git log --reverse --no-renames --name-status '--format=@%s by %an'")
    return [" ".join(commit.split()) for commit in listed.split("@")[2:]]


def commit(message):
    return f"git add -A; git commit -qm {message} --author 'agent <a@example.invalid>'"


def test_commits_that_need_no_change_land_as_they_are_and_the_rest_is_a_last_commit(project):
    project.commit({"a": "a\n", "gone": "x\n", "d/moved": "m\n", ".gitignore": ".env\n"})
    hook = project.root / ".git/hooks/pre-commit"
    done = project.run(
        f"echo 1 >> a; rm gone; {commit('one')}; mv d e; echo 2 >> a; {commit('two')}; "
        "git rev-parse HEAD; echo 3 >> a; chmod +x a; ln -s a ':li\"nk'; echo K=1 > .env"
    )
    for name in ("pre-commit", "reference-transaction", "post-index-change"):
        hook.with_name(name).write_text(f"#!/bin/sh\ntouch {project.world.base}/ran\n")
        hook.with_name(name).chmod(0o755)
    landed = land(project, "-m", "Finish it")
    assert not (project.world.base / "ran").exists()
    assert "on main as 3 commits" in landed.stdout and "  Finish it\n" in landed.stdout
    assert "No git hook is run" in landed.stderr and "ignores it: .env" in landed.stderr
    assert project.sh("git rev-parse HEAD~") == done.stdout
    assert log(project)[2] == 'Finish it by test A ":li\\"nk" M a'
    assert project.sh("git diff-files; git status -s; git fsck; cat .env a") == "K=1\na\n1\n2\n3\n"
    assert "has landed already" in land(project, status=1).stderr


def test_what_was_rejected_or_never_shown_is_in_no_commit(project):
    project.commit({"a": "a\n", "conf": "c\n"})
    token = github_token()
    project.run(
        f"echo 1 >> a; echo t > temp; echo {token} > conf; {commit('one')}; "
        f"echo no > bad; {commit('two')}; rm temp; echo env > conf; echo 2 >> a; {commit('three')}"
    )
    project.world.cli("reject", project.change("bad").id)
    project.sh("echo b > b; git add b; git commit -qm moved")
    said = land(project).stderr
    assert "nothing to commit is left: 1 commit" in said and "agent's commits: bad\n" in said
    assert log(project) == ["moved by test A b", "one by agent M a", "three by agent M a M conf"]
    assert project.sh("git status -s; git show HEAD~:a") == "a\n1\n"
    assert token not in project.sh("git cat-file --batch-all-objects --batch | cat -v")


def test_the_persons_staged_and_unstaged_lines_stay_out_even_in_the_same_file(project):
    project.commit({"a": numbered(30), "own": "o\n"})
    project.sh("sed -i '1s/.*/staged/' a; git add a; sed -i '10s/.*/unstaged/' a; echo p >> own")
    project.run(f"sed -i '20s/.*/agent/' a; {commit('one')}")
    land(project)
    assert log(project) == ["one by agent M a"]
    for diff, added in {"@~ @": "+agent", "--cached": "+staged", "": "+unstaged\n+p"}.items():
        assert project.sh(f"git diff {diff} | grep '^+[^+]'") == added + "\n"


def test_each_refusal_names_its_cause_and_writes_nothing(project):
    project.world.write({"a": "a\n"})
    project.world.cli(
        "propose", "-", input=b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n", cwd=project.root
    )
    assert "not in a git repository" in land(project, status=1).stderr
    project.commit({"a": "old\n"})
    project.world.write({"a": "a\n"})
    for cause, (do, undo) in {
        "In a, the task's work cannot be parted": ("true", "git commit -qam mine"),
        "index is locked": ("touch .git/index.lock", "rm .git/index.lock"),
        "HEAD is detached": ("git switch -qd", "git switch -q main"),
        "rebase is under way": ("git rebase -x false @~ >&- 2>&- || true", "git rebase --abort"),
        "could not be signed": (
            "git config commit.gpgSign true; git config gpg.program false",
            "git config commit.gpgSign false",
        ),
        "main.lock": ("touch .git/refs/heads/main.lock", "rm .git/refs/heads/main.lock"),
    }.items():
        before = project.sh(f"{do}; {STATE}")
        assert cause in land(project, status=1).stderr
        assert project.sh(STATE) == before and project.pending() == ["a"]
        project.sh(undo)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(project.world.env, "GIT_COMMITTER_NAME", "")
        assert "Set user.name" in land(project, status=1).stderr and project.pending() == ["a"]
    assert "message is empty" in land(project, "-m", " ", status=1).stderr
    land(project)
    assert log(project)[-1] == "Update a by test M a"


def test_work_that_was_approved_earlier_lands_in_an_empty_repository(project):
    project.sh("git init -qb main")
    client = project.world.serve()
    for name in ("a", "b"):
        project.world.approved(client, "write_file", path=name, content="agent\n")
    project.world.approved(client, "move_file", source="b", destination="c")
    project.sh("echo mine >> a")
    land(project)
    assert project.sh("git log --format=%s; git status -s") == "Add a and c\n M a\n"
    project.world.approved(client, "write_file", path="c", content="again\n")
    project.world.approved(client, "write_file", path="d", content="by hand\n")
    project.sh("git add d; git commit -qm mine; echo later > d; git commit -qm later d")
    land(project)
    assert log(project)[2:] == ["Update c by test M c"]


def test_the_second_of_two_tasks_on_one_file_needs_its_merged_revision(project):
    project.commit({"a": numbered(30)})
    project.run(f"sed -i '1s/.*/first/' a; {commit('one')}")
    project.run(f"sed -i '20s/.*/second/' a; {commit('two')}; echo b > b; {commit('three')}")
    land(project)
    assert "land --task 2 --revision 2" in project.world.cli("show", "--task", 2).stdout
    assert "land --task 2 --revision 2" in land(project, task=2, status=1).stderr
    assert "no revision 3" in land(project, "--revision", 3, task=2, status=1).stderr
    land(project, "--revision", 2, "--squash", task=2)
    assert log(project) == ["one by agent M a", "two by test M a A b"]
    assert project.sh("git status -s; grep -c -e first -e second a") == "2\n"


def test_a_merge_lands_whole_or_else_as_one_line(project):
    project.commit({"a": "a\n"})
    script = (
        f"git switch -qc side; echo $0 > s$N; {commit('side')}; git switch -q main; "
        f"echo $0 > m$N; {commit('main')}; git merge -q --no-edit side >&2; git rev-parse HEAD"
    )
    tip = project.run(f"N=1; {script}").stdout
    land(project)
    assert project.sh("git rev-parse HEAD") == tip
    project.run(f"N=2; {script}")
    project.sh("git commit -q --allow-empty -m moved")
    assert "with no merge" in land(project, task=2).stderr
    assert sorted(log(project)[-2:]) == ["main by agent A m2", "side by agent A s2"]


def test_commits_are_signed_where_the_config_asks(project):
    if not shutil.which("ssh-keygen"):
        assert not os.environ.get("CI"), "CI must have ssh-keygen"
        pytest.skip("needs ssh-keygen")
    project.commit({"a": "a\n"})
    project.sh("""ssh-keygen -q -t ed25519 -N '' -f ~/.key; echo "* $(cat ~/.key.pub)" > ~/.signers
        git config --global commit.gpgSign true; git config --global gpg.format ssh
        git config --global user.signingKey ~/.key
        git config --global gpg.ssh.allowedSignersFile ~/.signers""")
    project.run(f"echo 1 >> a; {commit('one')}; echo 2 >> a")
    land(project)
    assert log(project) == ["one by agent M a", "Update a by test M a"]
    assert project.sh("git log --format=%G?") == "G\nG\nN\n"


def test_filters_and_line_endings_apply_as_in_git_add_from_a_subfolder(project):
    project.sh(
        "git init -qb main --object-format=sha256; git config core.autocrlf true; "
        "git config core.safecrlf false; git config filter.rot.clean 'sh ./rot'; "
        "git config filter.rot.smudge 'sh ./rot'"
    )
    crlf = numbered(20).replace("\n", "\r\n").encode()
    files = {"rot": "tr a-z n-za-m", ".gitattributes": "*.r filter=rot\n", "sub/w": crlf}
    project.world.write(files | {"sub/x.r": "abc\n"})
    project.sh("git add -A; git commit -qm start; sed -i '1s/^/mine/' sub/w")
    project.run(
        "sed -i '15s/^/agent/' w; echo def >> x.r; echo '*.s filter=rot' > .gitattributes; "
        "echo abc > y.s",
        *("--root", project.root / "sub"),
        cwd=project.root / "sub",
    )
    land(project)
    assert (
        project.sh("git cat-file blob @:sub/x.r; git cat-file blob @:sub/y.s") == "nop\nqrs\nnop\n"
    )
    assert project.sh("git ls-files --eol sub/w").split()[:2] == ["i/lf", "w/crlf"]
    assert project.sh("git status -s; git diff --numstat") == " M sub/w\n1\t1\tsub/w\n"


def test_the_number_of_git_processes_does_not_grow_with_the_work(project, git):
    project.commit({f"f{n}": numbered(20) for n in range(12)})
    trace, counts = project.world.base / "trace", []
    for task, numbers in enumerate(("0 1", "2 3 4 5 6 7 8 9 10 11"), 1):
        project.sh(f"for n in {numbers}; do sed -i '1s/^/mine/' f$n; done")
        project.run(f"for n in {numbers}; do echo x >> f$n; git commit -qm $n f$n; done")
        project.world.cli("land", "--task", task, env={"GIT_TRACE": str(trace)})
        counts.append(trace.read_text().count("built-in: git"))
        os.unlink(trace)
    assert counts[0] == counts[1] and len(log(project)) == 12


def test_the_persons_edit_and_a_weak_password_each_leave_only_the_result(project):
    project.commit({"a": "a\n", "file": "f\n", "folder/x": "x\n", "db.ini": "[db]\n"})
    project.run(
        f"echo 1 >> a; echo password=hunter2 >> db.ini; {commit('one')}; echo 2 >> a; "
        "echo [other] > db.ini; rm -r file folder; mkdir file; echo y > file/y; echo z > folder; "
        f"{commit('two')}"
    )
    edit_proposal.revise(
        project.world.gate, project.world.gate.changes.get(project.change("a").id), b"mine\n"
    )
    project.sh("git switch -qc other; git commit -q --allow-empty -m other; git switch -q main")
    project.sh("git commit -q --allow-empty -m moved; git switch -q other")
    assert "add --here" in land(project, "--revision", 2, status=1).stderr
    assert "--revision 2" in land(project, "--here", status=1).stderr
    land(project, "--revision", 2)
    assert log(project)[1:] == ["two by agent M a M db.ini D file A file/y A folder D folder/x"]
    assert project.sh("git status -sb; git show HEAD:a") == "## other\nmine\n"


def test_an_earlier_lfs_file_with_a_credential_stays_behind(project, git_lfs):
    project.sh("git init -qb main; git lfs install --local; git lfs track '*.big'")
    project.commit({"a.big": "a\n"})
    token = github_token()
    project.run(f"echo {token} > a.big; {commit('one')}; echo b > a.big; {commit('two')}")
    land(project)
    assert log(project) == ["two by agent M a.big"]
    assert not project.sh(f"git status -s; grep -rl {token} .git || true")


def test_a_hooked_task_lands_what_was_approved_and_no_hook_of_the_config_runs(project, new_git):
    project.commit({"a": "a\n"})
    world, ran = project.world, project.world.base / "ran"
    world.configure('[[rule]]\naction = "allow"\npaths = ["**"]')
    call = {"session_id": "s", "cwd": str(project.root), "tool_name": "Write", "tool_response": {}}
    call["tool_input"] = {"file_path": str(project.root / "a"), "content": "agent\n"}
    for event in ("PreToolUse", "PostToolUse"):
        world.cli("hook", "claude-code", input=json.dumps(call | {"hook_event_name": event}))
        world.write({"a": "agent\n"})
    for event in ("pre-commit", "reference-transaction", "post-index-change"):
        project.sh(f"git config --add hook.mine.event {event}")
    project.sh(f"git config hook.mine.command 'touch {ran}; true'")
    assert "This repository has: pre-commit" in land(project).stderr and not ran.exists()
    assert log(project) == ["Update a by test M a"] and not project.sh("git status -s")
