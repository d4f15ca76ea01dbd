"""A real refactor of a real package, with its own tests run inside."""

import shutil
import sys
from pathlib import Path

import jsonschema  # which `mcp` brings, and which comes with its tests

MODULES = " ".join(f"jsonschema.tests.test_{name}" for name in ("utils", "types", "format"))
SUITE = f"{sys.executable} -m unittest -q {MODULES} 2>&1"
MOVE = "git mv jsonschema/_utils.py jsonschema/_helpers.py"
REST = (
    r"git grep -lw _utils | xargs sed -i 's/\b_utils\b/_helpers/g; s/extras_msg/describe_extras/g'"
)


def test_a_module_is_renamed_tested_inside_and_approved_in_one_decision(sandboxed):
    package, ignore = Path(jsonschema.__file__).parent, shutil.ignore_patterns("__pycache__")
    shutil.copytree(package, sandboxed.root / "jsonschema", ignore=ignore)
    sandboxed.commit({".gitignore": "__pycache__\n"})
    refactor = f"{MOVE}; {REST}; sed -i s/extras_msg/describe_extras/ jsonschema/_helpers.py"
    before, bare = sandboxed.tree(), sandboxed.bare(refactor)

    shell = sandboxed.shell()
    assert shell.do(SUITE).endswith("OK\n")
    assert "_utils" in shell.do(f"{MOVE}; ! {SUITE}")  # half done, so its tests fail
    shell.do(refactor.removeprefix(f"{MOVE}; "))
    assert shell.do(SUITE).endswith("OK\n")
    assert "__pycache__/" in shell.end()
    assert sandboxed.tree() == before and len(sandboxed.pending()) > 5
    assert "jsonschema/_utils.py→jsonschema/_helpers.py" in sandboxed.pending()

    assert len(sandboxed.world.cli("approve", "--task", 1).stdout.splitlines()) == 1
    assert sandboxed.tree() == bare
    assert sandboxed.sh(SUITE).endswith("OK\n")
