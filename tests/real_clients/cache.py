"""Where the real clients are kept. Run as a module, it installs them.

They take 1.6 GB, so every checkout shares one copy for each set of versions.
"""

import hashlib
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from tests.support import conda

PINS = Path(__file__).with_name("package.json")
NODE = "22.22.3"  # Qwen Code needs 22

_versions = hashlib.sha256(PINS.read_bytes() + NODE.encode()).hexdigest()[:12]
FOLDER = conda.CACHES / "writegate-clients" / _versions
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
    conda.create(FOLDER / "node", f"nodejs={NODE}")


if __name__ == "__main__":
    install()
