"""`show --task` prints a task's story and its set."""

import subprocess

from tests.support import background
from tests.support.project import Project

SCRIPT = r"""echo two >> a; git commit -qam '[b]Add two'; echo new > b; mkdir out; echo x > out/log
curl -s http://refused.test/ > /dev/null
printf 'diff --git a/c b/c\nnew file mode 100644\n--- /dev/null\n+++ b/c\n@@ -0,0 +1 @@\n+c\n\a'
"""


def test_the_story_comes_before_a_patch_that_holds_only_the_set(world, network, git):
    project = Project(world)
    project.commit({"a": "one\n", ".gitignore": "out/\n"})
    world.configure(f'hold = 0\ncheck = "exit 4"\n{background.SHELL_AGENT}')
    background.ended(world, task := background.start(world, SCRIPT))

    shown = world.cli("show", "--task", task).stdout
    story, _, patch = shown.partition("Its set: 2 files  +2 −0\n")
    for part in (
        "● Ready  2 changes to review.",
        "Refused         refused.test  nobody answered",
        f"writegate hosts --allow refused.test --task {task}",
        "Prompt        │ echo two >> a",
        "Reply         │ diff --git a/c b/c",
        "│ ␇",
        " [b]Add two\n",
        "Check           ✗ failed with status 4",
        "Not in review   out/log",
        "Changes         a  +1",
    ):
        assert part in story
    assert "+two" in patch and "\a" not in shown

    pointer = world.cli("diff", "--task", task).stderr
    assert f"2 changes waiting for you: writegate show --task {task}" in pointer
    assert "Nothing has changed" not in pointer
    subprocess.run(
        ["git", "apply"], input=shown.encode(), cwd=world.root, env=world.env, check=True
    )
    assert project.sh("git status -s") == " M a\n?? b\n"

    assert "no task 9" in world.cli("show", "--task", 9, status=1).stderr
    for neither_or_both in ([], [1, "--task", task]):
        assert "either" in world.cli("show", *neither_or_both, status=2).stderr


def test_a_failed_task_says_why_with_its_last_output(world):
    world.configure(background.SHELL_AGENT)
    background.ended(world, task := background.start(world, "echo Not logged in >&2; exit 3"))
    shown = world.cli("show", "--task", task).stdout
    assert "✗ Failed  It ended with exit status 3. Nothing to review." in shown
    assert "│ Not logged in\n" in shown
