import os

import pytest

from console.text.generated_files import is_generated

ROOT = os.path.abspath("/work/dist/shop")


@pytest.mark.parametrize(
    "path", ["uv.lock", "web/package-lock.json", "a.min.js", "api/a_pb2.py", "web/dist/x/a.js"]
)
def test_a_tools_output_is_generated(path):
    assert is_generated(os.path.join(ROOT, *path.split("/")), ROOT)


@pytest.mark.parametrize("path", ["lock.py", "package.json", "admin.js", "dist", "build/make.sh"])
def test_source_is_not_generated_even_in_a_project_under_such_a_folder(path):
    assert not is_generated(os.path.join(ROOT, *path.split("/")), ROOT)
