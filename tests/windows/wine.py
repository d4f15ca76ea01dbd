"""Windows' Python under Wine. Run as a module, it gives its arguments to pytest there.

Wine, Python and the packages take 2 GB, so every checkout shares one copy for each set of versions.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

PROJECT = Path(__file__).parents[2]
PYTHON = "3.12"
_CONSTRAINTS = PROJECT / ".ci" / "constraints.txt"
_LINKER = "x86_64-w64-mingw32-ld"
_NEEDS = {"wine": "wine and wine64", _LINKER: "binutils-mingw-w64-x86-64", "micromamba": ""}

_project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
_for_tests = ("hypothesis", "psutil", "pytest")
PACKAGES = [
    *_project["dependencies"],
    *(name for name in _project["optional-dependencies"]["dev"] if name.startswith(_for_tests)),
    "distlib",
]

_caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_versions = hashlib.sha256(_CONSTRAINTS.read_bytes() + repr([PYTHON, PACKAGES]).encode())
FOLDER = _caches / "writegate-windows" / _versions.hexdigest()[:12]
PREFIX, INSTALLATION, READY = FOLDER / "wine", FOLDER / "python", FOLDER / "ready"
SITE = INSTALLATION / "Lib" / "site-packages"

# Wine links Windows' folders to the home folder, so it gets one of its own.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "HOME": str(FOLDER / "home"),
    "LANG": "C.UTF-8",
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    # No .NET, browser, menu entries or debugger, each of which would wait for a click.
    "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
}


def main(arguments):
    for program, package in _NEEDS.items():
        if not shutil.which(program):
            hint = f" (Debian's {package})" if package else ""
            raise SystemExit(f"The tests for Windows need {program}{hint}.")
    (FOLDER / "home").mkdir(parents=True, exist_ok=True)
    with FileLock(FOLDER / "lock"), _server():
        if READY.exists():
            _boot()
        else:
            _set_up()
            READY.touch()
        _install_project()
        # Compile the server once. Otherwise each worker's first test does, within its deadline.
        python("-c", "import proxy.server.app")
        return python("-m", "pytest", "-p", "no:cacheprovider", *arguments, check=False)


def python(*arguments, check=True):
    return _wine(INSTALLATION / "python.exe", *arguments, check=check)


def _wine(*command, check=True):
    # Windows' Python cannot start on every kind of stream that Linux may hand it. A pipe will do.
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["wine", *command], env=ENVIRONMENT, cwd=PROJECT, **streams) as process:
        while output := process.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.flush()
    if check and process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return process.returncode


@contextmanager
def _server():
    """Wine's server for our prefix, whose end is the end of every program in it."""
    PREFIX.mkdir(exist_ok=True)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["wineserver", "--persistent"], env=ENVIRONMENT, check=False, **quiet)
    try:
        yield
    finally:
        subprocess.run(["wineserver", "--kill"], env=ENVIRONMENT, check=False)
        subprocess.run(["wineserver", "--wait"], env=ENVIRONMENT, check=False)


def _set_up():
    with ThreadPoolExecutor() as pool:
        for step in [pool.submit(_make_windows), pool.submit(_install_python)]:
            step.result()
    maker = f"distlib.scripts.ScriptMaker(None, {_seen(INSTALLATION / 'Scripts')!r})"
    script = "writegate = " + _project["scripts"]["writegate"]
    python("-c", f"import distlib.scripts; {maker}.make({script!r})")


def _boot():
    """Windows' services outlive the program that starts them, and would hold its output open."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["wine", "wineboot"], env=ENVIRONMENT, check=True, **quiet)


def _make_windows():
    _boot()
    _wine("winecfg", "-v", "win10")
    # Rust's standard library, and so pydantic, needs a function that Wine 8 has by another name.
    library = PREFIX / "drive_c" / "windows" / "system32" / "bcryptprimitives.dll"
    if not library.exists():
        exports = FOLDER / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        subprocess.run([_LINKER, "--shared", "-e", "0", "-o", library, exports], check=True)


def _install_python():
    shutil.rmtree(INSTALLATION, ignore_errors=True)
    where = ["--root-prefix", FOLDER / "mamba", "--prefix", INSTALLATION, "--platform", "win-64"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    create = ["micromamba", "create", "--quiet", "--yes", *where, *channel, f"python={PYTHON}"]
    subprocess.run(create, check=True, env=os.environ | {"HOME": ENVIRONMENT["HOME"]})
    (INSTALLATION / "DLLs" / "_wmi.pyd").unlink()  # `platform` would ask WMI, which aborts Wine
    platform = ["--python-platform", "windows", "--python-version", PYTHON, "--no-build"]
    _uv("pip", "install", *platform, "--constraints", _CONSTRAINTS, "--target", SITE, *PACKAGES)


def _install_project():
    """As an editable install does, for this checkout."""
    (SITE / "writegate.pth").write_text(_seen(PROJECT), encoding="utf-8")
    shutil.copy(PROJECT / "console" / "launcher.py", SITE / "writegate_launcher.py")
    shutil.copy(Path(__file__).with_name("allowances.py"), SITE / "sitecustomize.py")


def _seen(path):
    """A path as Windows' programs see it."""
    return "Z:" + str(path).replace("/", "\\")


def _uv(*arguments):
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, *arguments, "--quiet", "--python", sys.executable], check=True, cwd=PROJECT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
