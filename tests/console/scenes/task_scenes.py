"""Tasks in the background, at each status. These scenes need a sandbox."""

from contextlib import contextmanager
from unittest import mock

from console.text import describe
from proxy.frontend import tasks
from tests.support import background
from tests.support.networks import NETWORK_VARIABLE, ClosedNetwork
from tests.support.project import IDENTITY, Project

FILES = {
    ".gitignore": "out/\n",
    "shop/billing.py": "def total(prices):\n    return sum(prices)\n",
    "shop/invoice.py": "def lines(order):\n    return [item.name for item in order]\n",
}
AGENT = r"""case "$1" in
Add*)
    printf 'VAT = 0.2\n\ndef total(prices):\n    return sum(prices) * (1 + VAT)\n' > shop/billing.py
    git commit -qam 'Add VAT to the total'
    mkdir tests out; echo 'assert total([10]) == 12' > tests/test_vat.py; echo x > out/sample.pdf
    sed -i 's/order]/order] + ["VAT"]/' shop/invoice.py
    git add -A; git commit -qm 'Show VAT on a line of its own, and test it'
    curl -s http://rates.test/ > /dev/null
    echo 'Invoices now show VAT, and the total includes it.'
    echo '- I could not fetch the current rates, so the rate is a constant of 20% in billing.py.';;
Upgrade*)
    echo 'Not logged in. Please run /login.' >&2; exit 1;;
*)
    printf 'I will run the tests ten times.\n> shell: pytest -q\n    1 failed, 40 passed\n'
    sleep 600;;
esac
"""
PROMPTS = (
    "Add VAT to invoices, on a line of its own",
    "Upgrade the payment library",
    "Find out why the checkout test is flaky",
)
# The commits' ids are on the screen.
DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-03-09T14:02:11Z")


@contextmanager
def three_tasks(world):
    """A task that is ready, one that has failed and one that works, in a closed network."""
    world.root = world.outside / "shop"
    world.root.mkdir()
    world.env |= DATES
    Project(world).commit(FILES)
    command = f'["sh", "-c", \'\'\'{AGENT}\'\'\', "agent", "{{prompt}}"]'
    table = f"[agent.scripted]\nstart = {command}\nresume = {command}\nenv = {[*IDENTITY, *DATES]}"
    world.configure(f'hold = 0\ncheck = "test -s tests/test_vat.py"\n{table}\n')
    with ClosedNetwork(world.base / "network") as network:
        world.env[NETWORK_VARIABLE] = str(network.pid)
        *ending, working = (background.start(world, text, agent="scripted") for text in PROMPTS)
        try:
            background.printed(world, working, "    1 failed, 40 passed")
            for task in ending:
                background.ended(world, task)
            with mock.patch.object(describe, "duration", return_value="0.4 s"):
                yield
        finally:
            tasks.stop(world.gate, working)


SCENES = {"story": (None, (136, 32))}


async def play(name, world, person):
    await person.sees("✓ passed", "✗ failed", "◌ working", "out/sample.pdf", "1 agent", "L land")
    await person.waits_for_rest()
