"""What a command sees of the home folder. Every secret here is made up, and has SECRET in it."""

import os
import re
import subprocess

import pytest

from tests.support.sandboxes import inside, shell
from tests.support.world import Symlink, snapshot, write_tree

pytestmark = pytest.mark.usefixtures("bubblewrap")

HIDDEN = [
    *(".ssh/id_ed25519", ".aws/credentials", ".netrc", ".pgpass", ".cargo/credentials.toml"),
    *(".bash_history", ".local/share/fish/fish_history", ".config/google-chrome/Default/Cookies"),
    *(".var/app/org.mozilla.firefox/a", "snap/firefox/a", ".cache/huggingface/token", ".env"),
    *(".codex/auth.json", ".codex/sessions/a", ".claude.json", ".claude-work/a", ".unknown/token"),
    *("Documents/tax.txt", "code/other/main.py", "notes.txt", "tools/kit/.env"),
    *("dotfiles/config/gh/hosts.yml", "dotfiles/.git/config", "dotfiles/aws/.aws/credentials"),
    *(".dots/.git/config", ".dots/ssh/.ssh/work", ".local/share/chezmoi/private_dot_netrc"),
    *(".cfg/HEAD", ".cfg/objects/a", ".cfg/refs/a", ".local/share/yadm/repo.git/config"),
    *(".acme/profiles/a/credentials.json", ".local/share/acme/token", ".cache/acme/oauth_creds"),
    *(".config/acme/keys/id_ed25519", ".config/acme/access_token", ".gemini/extensions/a/.env"),
]
SHOWN = [
    *(".vimrc", ".codex/config.toml", ".cargo/config.toml", ".cache/huggingface/model"),
    *("dotfiles/aliases", "tools/kit/share/data", "miniconda3/envs/a/b", "go/pkg/linux_amd64/a"),
    *("Documents/bin/tool", "python/3.12/lib/os.py", "code/linked/helper", ".nvm/nvm.sh"),
    *(".nvm/.git/HEAD", ".dots/zsh/zshrc", ".cache/acme/tokenizer.json", ".acme/lib/token.json"),
]
MIXED = {
    ".npmrc": ("registry=https://r.test/\n//r.test/:_authToken={}\n", "SECRET"),
    "dotfiles/bashrc": ('export EDITOR=vi\nexport API_TOKEN="{}"\n', "SECRET"),
    ".config/pip/pip.conf": ("[global]\nindex-url = https://{}r.test/simple\n", "me:SECRET@"),
    ".m2/settings.xml": ("<server><password>{}</password></server>\n", "SECRET"),
    ".dots/zsh/work.zsh": ("key=up\nexport DB_PASSWORD={}\n", "SECRET"),
    ".config/shell/env": ("export STRIPE_KEY={}\n", "SECRET"),
    ".config/acme/config.json": ('{{"api_key": "{}", "max_token": 9, "auth":[{{}}]}}\n', "SECRET"),
    "miniconda3/envs/a/conda-meta/state": ('{{"env_vars": {{"DB_PASSWORD": "{}"}}}}\n', "SECRET"),
    "miniconda3/etc/conda/activate.d/env_vars.sh": ("export API_KEY={}\n", "SECRET"),
    "tools/kit/etc/npmrc": ("//r.test/:_authToken={}\n", "SECRET"),
    ".sentryclirc": ("[auth]\ntoken={}\n", "SECRET"),
    "code/work.inc": ("[user]\n\tname = Work\n[github]\n\ttoken = {}\n", "SECRET"),
}


@pytest.fixture
def home(world):
    """A developer's home, with linked dot files, and with the project among others."""
    home, world.root = world.outside, world.outside / "code/shop"
    write_tree(world.base, {"disk/photos/a": "SECRET", "disk/keys/a": "SECRET"})
    links = {
        ".config": "dotfiles/config",
        ".bashrc": "dotfiles/bashrc",
        ".zshrc": ".dots/zsh/zshrc",
        ".docs": "Documents",
        "Pictures": world.base / "disk/photos",
        ".gnupg": world.base / "disk/keys",
        ".local/bin/linked": home / "code/linked/run",
        "code/shop/.venv/bin/python": home / "python/3.12/bin/python3",
    }
    write_tree(home, {"dotfiles/config": None} | {n: Symlink(to) for n, to in links.items()})
    write_tree(home, dict.fromkeys(HIDDEN, "SECRET") | dict.fromkeys(SHOWN, "shown\n"))
    write_tree(home, {name: form.format(secret) for name, (form, secret) in MIXED.items()})
    write_tree(home, {".gitconfig": "[include]\npath = code/work.inc\n[commit]\ngpgsign = true\n"})
    world.write({".venv/pyvenv.cfg": f"home = {home}/python/3.12/bin\n"})
    for program in ("tools/kit/bin/kit", "code/linked/run", "python/3.12/bin/python3"):
        write_tree(home, {program: "#!/bin/sh\necho ran\n"})
        (home / program).chmod(0o755)
    # The last entry keeps the whole scratch machine in sight, although it is under /tmp.
    entries = (
        home / "tools/kit/bin",
        home / ".local/bin",
        home / "Documents/bin",
        world.base / "x",
    )
    (world.base / "x").mkdir()
    world.env["PATH"] += "".join(f":{entry}" for entry in entries)
    return home


def test_it_shows_what_tools_need_and_no_secret(world, each_bubblewrap, home):
    before = snapshot(home)
    with shell(world) as sh:
        assert sh(f"grep -Rls SECRET ~/ {world.base}/disk") == ""
        assert sh(f"cd; cat {' '.join(SHOWN)}").split() == ["shown"] * len(SHOWN)
        assert sh("kit; linked; code/shop/.venv/bin/python").split() == ["ran"] * 3
        for name, (form, _) in MIXED.items():
            assert sh(f"cat {name}") == form.format("").strip()
        assert "EDITOR" in sh("cat .bashrc")
        assert sh("git config user.name; git config commit.gpgsign") == "Work\nfalse"
        assert sh("mkdir -p .ssh .config/new .cache/new .local/share/new; touch .ssh/a") == ""
        assert re.fullmatch(
            r"writegate: Task 1 starts. Hidden: ~/.ssh, ~/.aws and \d+ more; "
            r"tokens in ~/.npmrc, ~/.sentryclirc and 10 more. Open one with --read PATH.\n",
            sh.process.stderr.readline().decode(),
        )

        later = dict.fromkeys([".kube/config", "later.txt", ".config/gcloud/a"], "SECRET")
        write_tree(home, later | {".netrc.new": "SECRET"})
        os.replace(home / ".netrc.new", home / ".netrc")
        assert sh("grep -Rls SECRET ~/") == ""
    assert {name: snapshot(home)[name] for name in before} == before


def test_read_opens_one_thing(world, each_bubblewrap, home):
    write_tree(home, {".aws/config": "SECRET", ".config/gh/config.yml": "SECRET"})
    world.configure('read = ["~/.npmrc", "~/Documents", "~/none"]\n')
    opened = [".ssh", ".aws/config", ".config/gh/config.yml", ".cargo", "Pictures"]
    flags = [word for name in opened for word in ("--read", home / name)]
    script = "cd; grep -Rls SECRET .ssh .aws .config/ .cargo Pictures/ Documents .npmrc .netrc code"
    done = inside(world, f"{script}; echo x > .ssh/id_ed25519; true", *flags)
    assert sorted(done.stdout.split()) == [
        *(".aws/config", ".config/gh/config.yml", ".npmrc", ".ssh/id_ed25519"),
        *("Documents/tax.txt", "Pictures/a"),
    ]
    assert (home / ".ssh/id_ed25519").read_text() == "SECRET"


def test_a_secret_stays_hidden_in_a_folder_that_is_opened_for_writing(world, home):
    script = "touch ~/.cargo/new ~/.m2/new; grep -Rls SECRET ~/; true"
    assert inside(world, script, "--write", home / ".cargo", "--write", home / ".m2").stdout == ""
    assert (home / ".cargo/new").exists() and (home / ".m2/new").exists()


def test_an_agent_gets_no_variables_that_its_other_sessions_saved(world, each_bubblewrap):
    write_tree(world.outside, {".codex/shell_snapshots/a.sh": "declare -x A_TOKEN=SECRET"})
    script = "cd ~/.codex; mkdir -p shell_snapshots; echo b > shell_snapshots/b.sh; cat */*.sh"
    assert inside(world, script, "--agent", "codex").stdout == "b\n"


def test_try_hides_the_same(world, home):
    done = world.cli("try", "--", "sh", "-c", "grep -Rls SECRET ~/; kit", cwd=world.root)
    assert done.stdout == "ran\n"


def test_a_start_up_file_keeps_a_variable_that_is_opened(world):
    write_tree(world.outside, {".profile": "export A_TOKEN=first\nexport B_TOKEN=second\n"})
    script = ". ~/.profile; echo $A_TOKEN/$B_TOKEN"
    env = {"A_TOKEN": "first", "B_TOKEN": "second"}
    assert inside(world, script, "--env", "A_TOKEN", env=env).stdout == "first/\n"


def test_a_repository_has_no_token_and_commits_unsigned(world):
    """The project is one folder of the repository, whose other folders a build may read."""
    top = world.outside / "code/mono"
    write_tree(top, {"app/a": "", "lib/b": "shown\n", "lib/.env": "SECRET"})
    write_tree(top, {"lib/test.key": "tracked\n", "lib/tokens.json": "colours\n"})
    settings = {
        "remote.origin.url": "https://me:SECRET@git.test/a.git",
        "remote.other.url": "ssh://git@git.test/a.git",
        "url.https://SECRET@git.test/.insteadOf": "short:",
        "http.https://git.test/.extraheader": "AUTHORIZATION: basic SECRET",
        "github.token": "SECRET",
        "user.name": "A",
        "user.email": "a@git.test",
        "commit.gpgsign": "true",
    }
    for words in (
        ("init", "-q"),
        ("add", "lib/test.key"),
        *(("config", *pair) for pair in settings.items()),
    ):
        subprocess.run(["git", *words], cwd=top, env=world.env, check=True)
    script = "grep -Rls SECRET ~/; git remote get-url origin; git remote get-url other; "
    script += "cat ../lib/b ../lib/t*; git add a; git commit -qm a a"
    done = world.cli("run", "--root", ".", "--", "sh", "-c", script, cwd=top / "app")
    assert done.stdout.split() == [
        *("https://git.test/a.git", "ssh://git@git.test/a.git", "shown", "tracked", "colours")
    ]
