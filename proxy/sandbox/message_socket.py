"""What a run with no sandbox offers to a `serve` or a hook that its command starts."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client, Listener
from pathlib import Path

import psutil

from proxy.gate.enclosing_run import CARD
from proxy.util.errors import EXPECTED
from proxy.workspace.workspace import Copy


class Newsline:
    """While it is open, a card in the run's folder names this process, the copy and an address.
    Whoever calls there gets the news. It decides nothing."""

    def __init__(self, copy: Copy, news: Callable[[], str]) -> None:
        self._copy, self._news, self._card = copy, news, Path(copy.folder, CARD)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._closing = False

    def __enter__(self) -> None:
        self._listener = Listener()
        self._thread.start()
        where = {"root": self._copy.path, "project": self._copy.root, "scratch": self._copy.scratch}
        process = [os.getpid(), psutil.Process().create_time()]
        card = {"process": process, "address": self._listener.address, **where}
        self._card.write_text(json.dumps(card))

    def __exit__(self, *_: object) -> None:
        self._card.unlink(missing_ok=True)
        self._closing = True
        with suppress(OSError), Client(self._listener.address):  # nothing else ends its wait
            self._thread.join()
        with suppress(OSError):  # the command may have emptied the temporary folder
            self._listener.close()

    def _serve(self) -> None:
        untold = ""  # what a caller did not wait for
        while not self._closing:
            with suppress(*EXPECTED), self._listener.accept() as line:
                if not self._closing:
                    untold = f"{untold}\n{self._news()}".strip("\n")
                    line.send_bytes(os.fsencode(untold))
                    untold = ""
