"""Play the demo's agent in the sandbox. What it prints becomes its closing words."""

import os
import subprocess
from contextlib import suppress
from decimal import Decimal
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from console.demo import shop


def work() -> None:
    """Do the next round of work in the current folder. The prompt makes no difference."""
    code = Path(shop.CODE)
    if Path.cwd() != Path.home() / shop.FOLDER or not code.is_file():
        print("I am the demo's script, and can only work on its sample shop.")
    elif "VAT" not in (text := code.read_text()):
        _add_vat()
    elif "round(" not in text:
        rate = shop.GUESSED_RATE if str(shop.GUESSED_RATE) in text else shop.RATE
        _commit(shop.second_round(rate), "Round the total to cents")
        print("The total is now rounded to cents.")
        print("I am a script, so I make this one fix whatever you write.")
    else:
        print("I changed nothing. I am a script, and both of my rounds are done.")


def _add_vat() -> None:
    rate = _fetch_rate()
    _commit(shop.first_round(rate or shop.GUESSED_RATE), "Add VAT to the total")
    print("The total now includes VAT, and has a test.")
    if rate:
        print(f"The rate is {rate:.0%}, according to {shop.RATES_HOST}.")
    else:
        print(f"I could not reach {shop.RATES_HOST}, so I guessed {shop.GUESSED_RATE:.0%}.")


def _fetch_rate() -> Decimal | None:
    """Ask through the sandbox's proxy, which holds the request until the user has answered."""
    connection = HTTPConnection(urlsplit(os.environ["http_proxy"]).netloc)
    connection.request("GET", f"http://{shop.RATES_HOST}/vat")
    reply = connection.getresponse()
    return Decimal(reply.read().decode()) if reply.status == 200 else None


def _commit(files: dict[str, str], message: str) -> None:
    for name, text in files.items():
        Path(name).write_text(text)
    with suppress(FileNotFoundError):  # Without git, the files are reviewed all the same.
        for arguments in (["add", *files], ["commit", "--message", message]):
            subprocess.run(["git", *arguments], capture_output=True)
