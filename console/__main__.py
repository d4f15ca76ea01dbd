"""Run the `writegate` command as `python -m console`."""

from console.cli import main

main()
