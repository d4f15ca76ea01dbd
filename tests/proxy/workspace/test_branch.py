"""A task stays on its branch, and its workspace becomes a branch once the command commits."""

import json
import os
import subprocess

import pytest

from proxy.change.nodes import File
from proxy.gate import decisions, edit_proposal, here
from proxy.history import undo_rejection
from proxy.queue import task_branch
from proxy.queue.pending import refresh_queue
from proxy.review.file_list import steps_by_path
from proxy.review.pending_change import load_review
from proxy.run import recovery
from tests.support.project import IDENTITY
from tests.support.stepped_run import stepped
from tests.support.wire import until

pytestmark = pytest.mark.usefixtures("git")
LINES = "".join(f"{n}\n" for n in range(1, 10))
FILES = {"a": LINES, "only-main": "main\n", "dir/b": "b\n"}
HOTFIX = """git init -qb main; git add -A; git commit -qm start; git switch -qc hotfix
git rm -qr only-main dir; sed -i s/9/nine/ a; git commit -qam hotfix; git switch -q main"""


@pytest.fixture
def run(world):
    world.env |= IDENTITY
    with stepped(world, FILES, HOTFIX) as run:
        yield run


def shown(run):
    """The set's net diff, as the console shows it."""
    review = load_review(run.world.gate, [entry.id for entry in run.world.queue()])
    return steps_by_path(review.change), review.revisions


def branch(run):
    return task_branch.standing(run.world.gate, run.task).branch


def test_a_switch_moves_neither_the_command_nor_its_set(project):
    project.world.write(FILES)
    project.sh(HOTFIX)
    shell, cli = project.shell(), project.world.cli
    shell.do("sed -i s/1/one/ a")
    project.change("a")
    project.sh("git switch -q hotfix")
    shell.do("echo more >> only-main")
    project.change("only-main")
    assert (
        shell.do("cat only-main; tail -1 a; git status -sb | head -1") == "main\nmore\n9\n## main\n"
    )
    assert json.loads(cli("tasks", "--json").stdout)[0]["branch"] == "main"
    assert "on main (you are elsewhere)" in cli("tasks").stdout
    refusal = cli("approve", "--task", 1, status=1).stderr
    assert "belongs to the branch main, and you are on hotfix" in refusal and "--here" in refusal
    assert "+more" in cli("show", 2).stdout and "-1\n+one" in cli("export").stdout
    cli("comment", 2, "only-main:2", "Why?")
    project.sh("git switch -q main; echo saved >> dir/b")
    shell.sees("dir/b", "b\nsaved\n")
    shell.end()
    cli("approve", "--task", 1)
    assert project.sh("head -1 a; cat only-main") == "one\nmain\nmore\n"


def test_a_visit_to_a_branch_with_the_same_work_does_not_apply_the_set(run):
    run.command(
        "sed -i s/1/one/ a; git mv dir moved; echo new > new; git add new; git commit -qam x"
    )
    run.settle()
    run.command("echo again >> a; echo again >> moved/b; rm only-main")
    run.end()
    before = shown(run)
    run.world.cli("branch", "--task", run.task, "x")
    for elsewhere in ("x", "hotfix", "--detach main"):
        run.person(f"git switch -q {elsewhere}")
        assert len(refresh_queue(run.world.gate)) == len(before[1])
        assert shown(run) == before
        with pytest.raises(decisions.OnAnotherBranch, match="the branch main"):
            decisions.approve(run.world.gate, before[1], "test")
    run.person("git switch -q main")
    assert not refresh_queue(run.world.gate) and shown(run) == before


def test_here_merges_the_set_where_the_person_is_unless_it_conflicts(run):
    run.command("sed -i s/1/one/ a")
    run.end()
    run.person("git switch -q hotfix")
    run.world.cli("approve", "--task", run.task, "--here")
    assert (run.root / "a").read_text() == LINES.replace("1", "one").replace("9", "nine")
    run.person("git commit -qam merged")
    run.start()
    run.command("sed -i s/nine/NINE/ a")
    run.end()
    run.person("git switch -q main")
    before = shown(run)
    for command in ("approve", "land"):
        refusal = run.world.cli(command, "--task", run.task, "--here", status=1).stderr
        assert "stays on hotfix. Change 2 conflicts here, in a." in refusal
    assert (run.root / "a").read_text() == LINES and branch(run) == "hotfix"
    assert shown(run) == before
    assert not here.move_here(run.world.gate, run.task, despite_conflicts=True)
    assert branch(run) == "main" and run.world.queue()[0].conflict


def test_a_switch_at_the_same_commit_takes_the_task_along_even_if_nobody_saw_it(run):
    run.person("git switch -qc one")
    run.settle()
    assert branch(run) == "one"
    run.command('test "$(git branch --show-current)" = one')
    run.person("git switch -qc two; git commit -q --allow-empty -m more; git branch -m three")
    assert branch(run) == "three"
    run.person("git switch -qc four; git commit -q --allow-empty -m more; git switch -q hotfix")
    assert "the branch four, and you are on hotfix" in task_branch.away(run.world.gate, run.task)
    run.person("git switch -qc five")
    assert branch(run) == "four"
    commit = "git commit -q --allow-empty -m detached"
    run.person(
        f"git switch -q four; git switch -qc hot; git switch -qd; {commit}; git switch -qc x"
    )
    assert "the branch hot, and you are on x" in task_branch.away(run.world.gate, run.task)
    for script in ("git switch -q hot; git switch -qd four", f"{commit}; git switch -qc y"):
        run.person(script)
        assert branch(run) == "hot"


@pytest.mark.parametrize("operation", ["merge hotfix", "rebase hotfix", "bisect start"])
def test_nothing_follows_during_an_operation_unless_the_task_began_in_it(run, operation):
    run.person(f"sed -i s/9/IX/ a; git commit -qam mine; git {operation} >/dev/null 2>&1 || true")
    run.command("echo new > new")
    run.settle()
    name = operation.split()[0]
    assert (run.workspace / "a").read_text() == LINES
    with pytest.raises(decisions.OnAnotherBranch, match=f"middle of `git {name}`"):
        run.world.approve(run.world.queue()[0].id)
    assert task_branch.current_branch(str(run.root)) == ""
    run.person("git bisect reset" if name == "bisect" else f"git {name} --abort")
    run.settle()
    run.command("grep -q IX a; test $(git log -1 --format=%s) = mine")


def test_the_middle_of_a_switch_is_not_taken_for_the_persons_saves(run, tmp_path):
    """A filter stops git when it has removed the files of `main`, and HEAD has not moved."""
    run.command("rm only-main")
    run.settle()
    os.mkfifo(gate := tmp_path / "go")
    run.person(
        f"echo 'a filter=wait' > .git/info/attributes; git config filter.wait.smudge 'cat {gate} -'"
    )
    with subprocess.Popen(["git", "switch", "-q", "hotfix"], cwd=run.root, env=run.world.env):
        try:
            until(lambda: not (run.root / "only-main").exists(), "git to remove the file")
            run.settle()
            (cause,) = refresh_queue(run.world.gate).values()
        finally:
            gate.write_text("")
    assert "git is changing your files" in cause and (run.workspace / "dir/b").exists()
    assert run.pending() == [("only-main",)]


def test_a_rule_applies_nothing_on_another_branch(run):
    run.world.configure('[[rule]]\naction = "allow"\npaths = ["**"]\n')
    run.command("echo new > new")
    run.person("git switch -q hotfix")
    result = run.end()
    assert run.pending() == [("new",)] and "you are on hotfix" in " ".join(result.remarks)


def test_a_rejection_on_another_branch_reaches_the_workspace_and_the_later_changes(run):
    for script in ("echo x >> only-main", "sed -i s/1/one/ a", "sed -i s/5/five/ a"):
        run.command(script)
        run.settle()
    run.person("git switch -q hotfix")
    for entry in run.world.queue()[:2]:
        decisions.reject(run.world.gate, [entry.id], "test")
    run.settle()
    assert (run.workspace / "only-main").read_text() == "main\n"
    assert (run.workspace / "a").read_text() == LINES.replace("5", "five")
    run.person("git switch -q main")
    run.approve_all()
    assert (run.root / "a").read_text() == LINES.replace("5", "five")


def test_after_a_commit_only_decisions_on_its_own_set_reach_the_workspace(run):
    run.command("sed -i s/1/one/ a; echo x >> dir/b; echo new > new; git commit -qam agent")
    run.settle()
    run.person("sed -i s/9/saved/ a; echo saved >> only-main")
    run.settle()
    run.command('test "$(git status -s)" = "?? new"')
    a, b, new = run.world.queue()
    decisions.reject(run.world.gate, [a.id], "test")
    edit_proposal.revise(run.world.gate, run.world.gate.changes.get(b.id), b"edited\n")
    run.world.approve(new.id)
    run.settle()
    texts = [(run.workspace / name).read_text() for name in ("a", "dir/b", "new", "only-main")]
    assert texts == [LINES, "edited\n", "new\n", "main\n"]
    run.person("sed -i s/8/later/ a")
    run.settle()
    assert (run.workspace / "a").read_text() == LINES and run.pending() == [("dir/b",)]


def test_after_a_commit_a_decision_comes_without_the_saves_in_its_file(run):
    gate = run.world.gate

    def edit(old, new):
        refresh_queue(gate)
        change = gate.changes.get(1)
        edit_proposal.revise(gate, change, edit_proposal.text_to_edit(change).replace(old, new))

    def own():
        run.settle()
        return (run.workspace / "a").read_text()

    run.command("sed -i s/1/one/ a; git commit -qam agent")
    run.settle()
    run.person("sed -i s/9/saved/ a")
    edit(b"one", b"first")
    run.person("sed -i s/7/saved/ a")
    edit(b"first", b"second")
    assert own() == LINES.replace("1", "second")
    edit(b"second", b"one")
    run.person("sed -i s/5/saved/ a")
    assert own() == LINES.replace("1", "one")
    for _ in range(2):
        decisions.reject(gate, [1], "test")
        run.person("echo saved >> a")
        assert own() == LINES
        undo_rejection.put_back(gate, [1], "test")
        assert own() == LINES.replace("1", "one")
    run.approve_all()
    assert own() == LINES.replace("1", "one") and not run.pending()


def test_after_a_commit_a_partial_approval_and_its_undo_come_without_the_saves(run):
    run.command("sed -i 's/1/one/; s/9/nine/' a; git commit -qam agent")
    run.settle()
    run.world.cli("approve", 1, "--hunks", 1)
    run.person("sed -i s/5/saved/ a")
    run.settle()
    assert (run.workspace / "a").read_text() == LINES.replace("1", "one")
    run.person("sed -i s/saved/5/ a")
    run.world.cli("undo", 1)
    run.person("sed -i s/5/saved/ a")
    run.settle()
    assert (run.workspace / "a").read_text() == LINES and not run.pending()


def test_a_finished_task_that_has_committed_is_resumed_on_its_own_files(run):
    run.command("sed -i s/1/one/ a; echo x >> dir/b; git rm -q only-main; git commit -qam agent")
    run.end()
    run.held.close()
    a, b, removal = run.world.queue()
    decisions.reject(run.world.gate, [b.id], "test")
    run.world.approve(a.id, removal.id)
    run.person("sed -i s/9/saved/ a; rm -r dir; echo mine > mine; echo again > only-main")
    recovery.recover(run.world.gate, print)
    assert not (run.workspace / "a").exists()
    run.start()
    run.command('test "$(git status -s)" = " M dir/b"; test $(cat dir/b) = b; sed -i s/3/x/ a')
    run.end()
    assert run.pending() == [("a",)]
    run.approve_all()
    assert (run.root / "a").read_text().split() == ["one", *"2x45678", "saved"]


def test_a_resumed_task_names_the_files_whose_own_version_is_pruned(run, capsys):
    run.command("git commit -q --allow-empty -m agent")
    run.end()
    run.person("echo saved >> only-main; echo saved >> dir/b")
    os.unlink(run.world.gate.blobs.path(File.of(b"main\n").digest))
    run.start()
    run.command('test "$(git status -s)" = " M only-main"')
    assert "your version of 1 file, such as only-main" in capsys.readouterr().out


def test_a_task_whose_commits_have_all_landed_follows_again(run):
    run.command("sed -i s/1/one/ a; git commit -qam agent")
    run.end()
    run.world.cli("land", "--task", run.task)
    run.person("echo more >> only-main; git commit -qam mine; echo saved >> dir/b")
    run.start()
    run.command('test "$(git log -1 --format=%s; git status -s)" = "mine\n M dir/b"')
    run.command("git reset -q --hard HEAD~")  # Going back is the command's own move.
    run.person("git commit -qam later")
    run.run.sync.follow_head()
    run.command("test $(git log -1 --format=%s) = agent")


def test_a_repository_with_reftable_is_followed(world, new_git):
    world.env |= IDENTITY
    with stepped(world, FILES, HOTFIX.replace("init", "init --ref-format=reftable")) as run:
        run.person("echo more >> only-main; git commit -qam mine; git switch -qc one")
        run.settle()
        run.command('test "$(git status -sb; git log -1 --format=%s)" = "## one\nmine"')
        run.command("echo x >> dir/b; git commit -qam agent")
        run.person("git commit -q --allow-empty -m later; git switch -q hotfix")
        run.settle()
        assert "branch one, and you are on hotfix" in task_branch.away(world.gate, run.task)
        run.command("git rebase -q project/one; test $(git log -1 --format=%s @~) = later")
        run.person("git switch -q one")
        run.end()
        assert run.pending() == [("dir/b",)] and not task_branch.away(world.gate, run.task)


def test_the_command_sees_the_persons_branches_move_and_can_rebase_on_them(run):
    run.command("echo x >> dir/b; git commit -qam agent")
    run.settle()
    run.person(
        """echo more >> only-main; git commit -qam mine; git switch -q hotfix
        git commit -q --allow-empty -m fixed; git switch -q main; git branch topic/new hotfix"""
    )
    run.settle()
    run.command(
        """for b in hotfix topic/new; do test $(git log -1 --format=%s $b) = fixed; done
        test $(cat only-main) = main; git rebase -q project/main; grep -q more only-main"""
    )
    run.end()
    assert run.pending() == [("dir/b",)]


def test_work_that_is_queued_on_another_branch_is_planned_as_on_its_own(run):
    run.person("git switch -q hotfix")
    run.command("echo x >> only-main; sed -i s/9/nine/ a; mv dir moved; mkdir new; echo c > new/c")
    run.settle()
    run.command("echo y >> moved/b; rm only-main")
    assert not run.end().unreviewed.unqueued
    before = shown(run)
    assert [os.path.basename(path) for path in before[0]] == ["a", "moved", "b", "c", "only-main"]
    run.person("git switch -q main")
    assert shown(run) == before


def test_a_try_and_a_resumed_run_on_another_branch_see_the_tasks_own(sandboxed):
    sandboxed.world.write(FILES)
    sandboxed.sh(HOTFIX)
    sandboxed.run("sed -i s/1/one/ a; echo x >> only-main; mv dir moved")
    sandboxed.sh("git switch -q hotfix")
    sandboxed.world.cli("reject", sandboxed.change("only-main").id)
    script = "sed -n '1p;$p' a; cat only-main moved/b; git branch --show-current"
    tried = sandboxed.world.cli("try", "--task", 1, "--", "sh", "-c", script, cwd=sandboxed.root)
    assert tried.stdout == "one\n9\nmain\nb\nmain\n"
    resumed = sandboxed.run(script, "--resume", 1)
    assert resumed.stdout == tried.stdout and "you are on hotfix" in resumed.stderr
    assert sandboxed.pending() == ["a", "dir→moved"]


def test_a_commit_that_waits_for_its_message_does_not_hold_the_task_up(run):
    run.person("cp .git/index .git/index.lock; touch -d '1 minute ago' .git/index.lock")
    assert not task_branch.away(run.world.gate, run.task)
