"""A recent git, which the tests run beside the system's. Run as a module, this installs it."""

import shutil

from filelock import FileLock

from tests.support import conda

VERSION = "2.56.0"
FOLDER = conda.CACHES / "writegate-git" / VERSION
PROGRAMS = FOLDER / "git" / "bin"
READY = FOLDER / "ready"


def install():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if READY.exists():
            return
        if not shutil.which("micromamba"):
            raise SystemExit(f"Fetching git {VERSION} needs micromamba.")
        conda.create(FOLDER / "git", f"git={VERSION}")
        READY.touch()


if __name__ == "__main__":
    install()
