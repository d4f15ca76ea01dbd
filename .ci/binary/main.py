"""Where the built executable starts."""

import os

if os.environ.get("WRITEGATE_INIT"):  # as the first process of a sandbox, which has no Python
    from proxy.sandbox.linux import init

    init.start()

from console.cli import main

# Editors and wrapped servers must load the system's libraries, and not those packed in here.
os.environ.pop("LD_LIBRARY_PATH", None)
if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
    os.environ["LD_LIBRARY_PATH"] = original
# A Writegate that this one starts unpacks its own files, since it may outlive these.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

main(prog_name="writegate")
