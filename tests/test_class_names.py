"""No two public classes share a name, so a name in the code or the docs means one thing."""

import re
from collections import defaultdict

from tests.support.checkout import TOP


def test_no_two_public_classes_share_a_name():
    modules_by_name = defaultdict(list)
    for package in ("proxy", "console"):
        for module in (TOP / package).rglob("*.py"):
            source = module.read_text(encoding="utf-8")
            for name in re.findall(r"^class ([^\W_]\w*)", source, re.MULTILINE):
                modules_by_name[name].append(module.relative_to(TOP).as_posix())
    assert "Gate" in modules_by_name
    assert {name: modules for name, modules in modules_by_name.items() if len(modules) > 1} == {}
