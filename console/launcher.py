"""Where the `writegate` command starts. It is installed by itself, as `writegate_launcher`.

`PYTHONPATH=.` is common, and so are projects with a `proxy`, a `console` or an `mcp` of their own.
So the folders of that variable are searched last. The variable itself stays as it is, for the
programs that Writegate starts.
"""

import os
import sys


def main() -> None:
    if given := os.environ.get("PYTHONPATH"):
        named = {os.path.abspath(folder) for folder in given.split(os.pathsep)}
        sys.path.sort(key=lambda folder: (folder in named) * (1 if _holds_us(folder) else 2))
    from console import cli

    cli.main(prog_name="writegate")


def _holds_us(folder: str) -> bool:
    """Writegate may itself be found by the variable, as after `pip install --target`."""
    return os.path.isfile(os.path.join(folder, "proxy", "queue", "state.py"))


if __name__ == "__main__":
    main()
