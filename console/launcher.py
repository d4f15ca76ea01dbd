"""Start the `writegate` command so that packages on PYTHONPATH cannot shadow its imports.

This module is installed by itself, as `writegate_launcher`. `PYTHONPATH=.` is common, and so are
projects with their own `proxy`, `console` or `mcp` package, so the folders on PYTHONPATH are
searched last. The variable itself is left unchanged for the programs that Writegate starts.
"""

import gc
import os
import sys


def main() -> None:
    if given := os.environ.get("PYTHONPATH"):
        python_path = {os.path.abspath(folder) for folder in given.split(os.pathsep)}
        sys.path.sort(key=lambda folder: _search_rank(folder, python_path))
    gc.disable()  # Imports make little garbage, and searching for it slows them down.
    if sys.argv[1:2] == ["hook"] and sys.argv[2:]:
        from proxy.hooks.process import answer_if_as_installed

        answer_if_as_installed(*sys.argv[2:])
    from console import cli

    gc.freeze()
    gc.enable()
    cli.main(prog_name="writegate")


def _search_rank(folder: str, python_path: set[str]) -> int:
    """Return a sort key that puts PYTHONPATH's folders last, with Writegate's own first of them."""
    if folder not in python_path:
        return 0
    return 1 if _contains_writegate(folder) else 2


def _contains_writegate(folder: str) -> bool:
    """Return True if Writegate is installed in `folder`, as after `pip install --target`."""
    return os.path.isfile(os.path.join(folder, "proxy", "queue", "state.py"))


if __name__ == "__main__":
    main()
