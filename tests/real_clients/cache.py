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
PNPM_VERSION = "12.31.0"
PNPM_FOLDER = FOLDER.with_name(f"pnpm-{PNPM_VERSION}")


def node():
    return shutil.which("node", path=FOLDER / "node" / "bin") or shutil.which("node")


def install():
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"):
        if not READY.exists():
            if _major(node()) < int(NODE.split(".")[0]):
                _install_node()
            shutil.copy(PINS, FOLDER)
            _install_packages(FOLDER)
        if not (PNPM_FOLDER / READY.name).exists():
            _install_packages(PNPM_FOLDER, f"pnpm@{PNPM_VERSION}")


def _install_packages(folder, *names):
    # With no install scripts: one of them would start its client on the real network.
    flags = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
    folder.mkdir(exist_ok=True)
    command = ["npm", "install", "--loglevel=error", "--prefix", folder, *flags, *names]
    subprocess.run(command, cwd=folder, check=True)
    (folder / READY.name).touch()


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
