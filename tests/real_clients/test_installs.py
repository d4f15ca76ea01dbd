"""Real package tools add a package in a run, to a project and a home that they have used before."""

import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest

from tests.real_clients import cache
from tests.support.sandboxes import inside

PYPROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3"\n'
# Each has the command that adds a package, and one that loads two.
TOOLS = {
    "npm": ("npm install --no-audit ./{}.tgz", "node -p \"require('one') + require('two')\""),
    "pnpm": ("pnpm add ./{}.tgz", "node -p \"require('one') + require('two')\""),
    "uv": ("uv add --offline ./{}-1-py3-none-any.whl", ".venv/bin/python -c 'import one, two'"),
    "pip": (
        ".venv/bin/python -m pip install --no-index ./{}-1-py3-none-any.whl",
        ".venv/bin/python -c 'import one, two'",
    ),
}


def write_packages(root, name):
    with tarfile.open(root / f"{name}.tgz", "w:gz") as archive:
        manifest = json.dumps({"name": name, "version": "1.0.0"})
        for path, text in {"package.json": manifest, "index.js": "module.exports = 1"}.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with zipfile.ZipFile(root / f"{name}-1-py3-none-any.whl", "w") as wheel:
        about = f"{name}-1.dist-info"
        wheel.writestr(f"{name}.py", "")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("way", ["overlays", "no_overlays", "--no-sandbox"])
def test_it_adds_a_package_with_no_flag(world, network, request, tool, way):
    (pnpm,) = cache.PNPM_FOLDER.glob("node_modules/@pnpm/exe.*/pnpm")
    folders = (pnpm.parent, os.path.dirname(cache.node()), os.path.dirname(sys.executable))
    world.env["PATH"] = ":".join([*map(str, folders), world.env["PATH"]])
    world.env |= {"UV_PYTHON": sys.executable, "npm_config_update_notifier": "false"}
    flags = [way] if way.startswith("--") else request.getfixturevalue(way) or []
    world.write({"package.json": '{"name": "shop"}', "pyproject.toml": PYPROJECT})
    world.write({".gitignore": "node_modules\n.venv\n"})
    for name in ("one", "two"):
        write_packages(world.root, name)
    add, load = TOOLS[tool]
    # The new environment borrows this one's pip, which is quicker than installing another.
    lend_pip = (
        "python -m venv --without-pip .venv; "
        "echo $(python -c 'import site; print(site.getsitepackages()[0])') > "
        "$(echo .venv/lib/*/site-packages)/lent.pth"
    )
    before = ["git init -q", *([lend_pip] if tool == "pip" else []), add.format("one")]
    command = [*network.prefix, "sh", "-ec", "; ".join(before)]
    subprocess.run(command, cwd=world.root, env=world.env, check=True)

    if tool == "pip":  # The environment is active, as after its `activate`.
        world.env["PATH"] = f"{world.root}/.venv/bin:{world.env['PATH']}"
        add = add.removeprefix(".venv/bin/")
    if tool == "pnpm":  # npm warns of a setting that only pnpm knows.
        add += " && npm prefix"
    done = inside(world, f"{add.format('two')} && {load}", *flags)
    assert "store-dir" not in done.stderr
    changed = {os.path.basename(path) for entry in world.queue() for path in entry.paths}
    assert (
        changed
        == {
            "npm": {"package.json", "package-lock.json"},
            "pnpm": {"package.json", "pnpm-lock.yaml"},
            "uv": {"pyproject.toml", "uv.lock"},
            "pip": set(),
        }[tool]
    ), done.stderr
    assert subprocess.run(load, shell=True, cwd=world.root, env=world.env).returncode
