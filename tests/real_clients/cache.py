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
GO_FOLDER, RUST_FOLDER = FOLDER.with_name("go-1.24.13"), FOLDER.with_name("rust-1.90.0")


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
        # The tests link no program, so they need none of the C compilers that these depend on.
        for folder, packages in (
            (GO_FOLDER, ["go=1.24.13=h1a1113d_0"]),
            (RUST_FOLDER, ["rust=1.90.0", "rust-std-x86_64-unknown-linux-gnu=1.90.0"]),
        ):
            if not (folder / READY.name).exists():
                conda.create(folder, "--no-deps", *packages)
                (folder / READY.name).touch()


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
