# `make binary` gives this to PyInstaller, which defines the names in capitals.
import os
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

top = Path(SPECPATH).parents[1]
ours = [
    path.relative_to(top)
    for package in ("console", "proxy")
    for path in (top / package).rglob("*")
    if path.is_file() and "__pycache__" not in path.parts
]

analysis = Analysis(
    [os.path.join(SPECPATH, "main.py")],
    pathex=[str(top)],
    # Commands and Textual's widgets are imported by name, and pygit2 imports cffi from C.
    hiddenimports=[
        *(
            ".".join(path.with_suffix("").parts)
            for path in ours
            if path.suffix == ".py" and not path.name.startswith("__")
        ),
        *collect_submodules("textual.widgets"),
        "_cffi_backend",
    ],
    datas=[
        *((str(top / path), str(path.parent)) for path in ours if path.suffix != ".py"),
        *collect_data_files("textual"),
        *copy_metadata("mcp"),
        *copy_metadata("textual"),
    ],
    # Libraries import these only if they are there. readline is under the GPL.
    excludes=[
        *("readline", "tkinter", "setuptools", "pkg_resources", "distutils"),
        *("hypothesis", "mypy", "pytest", "_pytest"),
    ],
)
EXE(
    PYZ(analysis.pure),
    analysis.scripts,
    analysis.binaries,
    analysis.datas,
    name="writegate",
    upx=False,
)
