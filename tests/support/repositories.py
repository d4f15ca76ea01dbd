"""Real git repositories for tests."""

import subprocess

_SETTINGS = ["user.name=Test", "user.email=test@example.com", "protocol.file.allow=always"]


def run_git(folder, *arguments, given=b""):
    """What git prints. A failure fails the test."""
    settings = [word for setting in _SETTINGS for word in ("-c", setting)]
    command = ["git", "-C", str(folder), *settings, *map(str, arguments)]
    done = subprocess.run(command, input=given, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def new_repository(folder, *options):
    """A repository with one empty commit."""
    folder.mkdir(parents=True, exist_ok=True)
    run_git(folder, "init", *options)
    run_git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder
