"""Where the real clients are kept. Run as a module, it installs them.

They take 1.6 GB, so every checkout shares one copy for each set of versions.
"""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

PINS = Path(__file__).with_name("package.json")
NODE = "22.22.3"  # Qwen Code needs 22

_caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_versions = hashlib.sha256(PINS.read_bytes() + NODE.encode()).hexdigest()[:12]
FOLDER = _caches / "writegate-clients" / _versions
MODULES = FOLDER / "node_modules"
READY = FOLDER / "ready"


def node():
    return shutil.which("node", path=FOLDER / "node" / "bin") or shutil.which("node")


def install():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if READY.exists():
            return
        if _major(node()) < int(NODE.split(".")[0]):
            _install_node()
        shutil.copy(PINS, FOLDER)
        # With no install scripts: one of them would start its client on the real network.
        flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", "--loglevel=error", *flags], cwd=FOLDER, check=True)
        READY.touch()


def _major(program):
    if not (program and shutil.which("npm")):
        raise SystemExit("The real clients need Node and npm.")
    return int(subprocess.check_output([program, "-p", "parseInt(process.versions.node)"]))


def _install_node():
    if not shutil.which("micromamba"):
        raise SystemExit("The real clients need Node 22, or micromamba to fetch it.")
    where = ["--root-prefix", FOLDER / "mamba", "--prefix", FOLDER / "node"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    create = ["micromamba", "create", "--quiet", "--yes", *where, *channel, f"nodejs={NODE}"]
    subprocess.run(create, check=True, env=os.environ | {"HOME": str(FOLDER)})


if __name__ == "__main__":
    install()
