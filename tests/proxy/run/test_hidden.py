"""A command gets neither credentials in variables nor the project's untracked secret files."""

from proxy.agents.registry import AGENTS
from proxy.disk.secret_files import UntrackedSecrets
from proxy.run.check import CheckRun
from proxy.run.hidden import without_credentials
from tests.support.credentials import github_token, private_key
from tests.support.stepped_run import stepped
from tests.support.terminal import Terminal

REAL = "KEY=real-value\n"


def test_only_the_running_agents_own_credentials_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text('env_key = "ACME_KEY"\n# env_key = "NPM_TOKEN"\n')
    names = "ANTHROPIC_API_KEY", "CLAUDE_X_TOKEN", "OPENAI_API_KEY", "ACME_KEY", "NPM_TOKEN"
    variables = dict.fromkeys(names, "made-up")

    def kept(agent):
        return list(without_credentials(variables, (), AGENTS.get(agent)))

    assert kept("claude-code") == ["ANTHROPIC_API_KEY", "CLAUDE_X_TOKEN"]
    assert kept("codex") == ["OPENAI_API_KEY", "ACME_KEY"]
    assert kept("opencode") == ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]
    assert kept("") == []


def test_a_token_in_one_of_gits_settings_leaves_the_setting_empty():
    settings = {"GIT_CONFIG_KEY_0": "http.extraheader", "GIT_CONFIG_VALUE_0": github_token()}
    assert without_credentials(settings, (), None) == settings | {"GIT_CONFIG_VALUE_0": ""}


def test_secrets_are_absent_named_first_and_never_queued(sandboxed):
    world = sandboxed.world
    sandboxed.commit({".gitignore": ".env\ndata\n", ".env.example": "KEY=\n", ".env.test": "T=1\n"})
    world.write({".env": REAL, "data/tls.pem": private_key(), "data/ca.pem": "certificate"})
    world.write({".env.local": "L=1\n"})
    sandboxed.sh("GIT_REFLOG_ACTION='pull https://me:made-up@example.com/a' git reset -q")
    world.configure('env = ["BY_CONFIG_TOKEN"]')
    tokens = dict.fromkeys(("A_TOKEN", "BY_FLAG_TOKEN", "BY_CONFIG_TOKEN"), "t")
    done = sandboxed.run(
        """! grep -r made-up .git/logs; git reflog -1 --format=%gs
        echo .env* data/* "$A_TOKEN|$BY_FLAG_TOKEN|$BY_CONFIG_TOKEN|$PLAIN"
        cp .env.example .env; echo M=2 >> .env.local; echo N=3 > .env.new""",
        *("--read", ".env.local", "--env", "BY_FLAG_TOKEN"),
        env=tokens | {"PLAIN": github_token()},
    )
    assert done.stdout.splitlines() == [
        "pull https://example.com/a: updating HEAD",
        ".env.example .env.local .env.test data/ca.pem |t|t|",
    ]
    assert done.stderr.splitlines()[0] == (
        "writegate: Task 1 starts. Hidden: .env, data/tls.pem; A_TOKEN, PLAIN. "
        "Open one with --read PATH or --env NAME."
    )
    assert ".env was not queued" in done.stderr
    assert sorted(sandboxed.pending()) == [".env.local", ".env.new"]
    sandboxed.approve_all()
    assert (world.read(".env"), world.read(".env.local")) == (REAL.encode(), b"L=1\nM=2\n")
    world.write({".env": "lost"})
    world.cli("restore", world.json("checkpoints")[-1]["id"], ".env", "--yes", cwd=world.root)
    assert world.read(".env") == REAL.encode()


def test_only_other_peoples_packages_keep_their_secret_files(world):
    world.write(dict.fromkeys(("app/vendor/.env", "vendor/a/.env", "node_modules/a/.env"), REAL))
    assert [*UntrackedSecrets(str(world.root)).survey()] == ["app/vendor/.env"]


def test_a_secret_in_a_mounted_folder_is_absent_however_it_is_saved(sandboxed, each_bubblewrap):
    files = {"data/large": "x" * 5000, "data/sub/.env": REAL, "data/sub/a": "a"}
    sandboxed.commit({".gitignore": "data\n", **files})
    sandboxed.world.configure('max_copy_size = "1KB"')
    shell = sandboxed.shell()
    sandboxed.sh("cp data/sub/.env new; mv new data/sub/.env")
    assert shell.do("wc -c < data/large; ls -A data/sub; cat data/sub/a") == "5000\na\na"
    assert "Hidden: data/sub/.env" in shell.end()


def test_a_secret_that_appears_during_a_run_stays_out_of_the_copy(world):
    with stepped(world, {".npmrc": "save-exact=true\n"}) as run:
        run.command("echo KEY=guess > .env")
        run.settle()
        run.person(f"printf '{REAL}' | tee .env > .env.local; echo _authToken=real >> .npmrc")
        run.settle()
        run.settle()
        held = {path.name: path.read_text() for path in run.workspace.iterdir()}
        assert held == {".env": "KEY=guess\n", ".npmrc": "save-exact=true\n"}
        run.command("echo KEY=again > .env")
        run.settle()
        assert list(run.end().unreviewed.unqueued) == [str(run.root / ".env")]
        assert run.pending() == []


def test_a_staged_change_takes_no_secret_into_a_trial_or_a_message(sandboxed):
    world = sandboxed.world
    world.write({".env": REAL})
    agent = world.serve("--stage")
    assert agent.call("append_text_file", path=".env", content="MORE=1\n").ok
    script = "--", "sh", "-c", 'ls -A; echo "[$A_TOKEN]"'
    assert world.cli("try", *script, cwd=world.root, env={"A_TOKEN": "t"}).stdout == "[]\n"
    opened = world.cli("try", "--read", ".env", "--", "cat", ".env", cwd=world.root)
    assert opened.stdout == REAL + "MORE=1\n"
    world.cli("comment", 1, ".env:1", "Leave this.")
    assert "> KEY=********\nLeave this." in world.cli("comments", "--prompt").stdout
    assert world.json("comments")[0]["line_text"] == "KEY=********"


def test_a_check_that_fails_names_the_secret_files_that_it_lacked(sandboxed, monkeypatch):
    world = sandboxed.world
    monkeypatch.setenv("HOME", world.env["HOME"])
    monkeypatch.setenv("WRITEGATE_HOME", str(world.state))
    world.write({".env": REAL})
    world.configure('check = "cat .env"')
    assert world.serve("--stage").call("write_file", path="a", content="a").ok
    (check := CheckRun(world.gate, world.queue())).carry_out()
    assert not check.check.passed and b"Hidden: .env. Open one with `read`" in check.output


def test_a_terminal_is_asked_once_and_the_answer_opens_only_what_it_named(project):
    project.world.write({".env": REAL})
    command = "run", "--no-sandbox", "--root", project.root, "--", "sh", "-c", "cat .env*"
    with Terminal(*command, env=project.world.env) as terminal:
        terminal.shows("may need: .env.")
        terminal.shows("read them?")
        terminal.type("y\n")
        assert terminal.finish() == 0 and "real-value" in terminal.output
    project.world.write({".env.prod": "KEY=later\n"})
    with Terminal(*command, env=project.world.env) as terminal:
        assert terminal.finish() == 0 and "Hidden: .env.prod." in terminal.output
        assert "real-value" in terminal.output and "later" not in terminal.output
    secrets = "secrets", "--root", project.root
    assert project.world.cli(*secrets).stdout == "open    .env\nhidden  .env.prod\n"
    assert [file["open"] for file in project.world.json(*secrets, "--forget")] == [False, False]
    assert project.run("cat .env* || true").stdout == ""


def test_what_is_hidden_follows_each_run_of_a_workspace(project):
    """A workspace outlives a run, and a finished task's files go on to the next task."""
    world = project.world
    project.commit({".gitignore": "data\n", "a": "a"})
    world.write({".env": REAL, "data/id.key": "key\n", ".env.staged": "S=1\n"})
    project.sh("git add .env.staged")
    show = "cat .env* data/* 2>/dev/null || true"
    assert project.run(show, "--read", ".env", "--read", "data").stdout == REAL + "S=1\nkey\n"
    assert project.run(show).stdout == "S=1\n"
    project.sh("git rm -q --cached .env.staged")
    assert project.run(f"{show}; echo KEY=stub > .env; echo b > b").stdout == ""
    task = world.queue()[0].task

    world.write({".env.late": "L=1\n"})
    resumed = project.run(show, "--resume", task)
    assert "real-value" not in resumed.stdout and "L=1" not in resumed.stdout
    assert ".env.late" in resumed.stderr.splitlines()[0]
    opened = "--resume", task, "--read", ".env", "--read", ".env.late", "--read", "data/id.key"
    assert project.run(f"{show}; echo M=2 >> .env", *opened).stdout == REAL + "L=1\nkey\n"
    assert sorted(project.pending()) == [".env", "b"]
