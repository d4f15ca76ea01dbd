"""Run with the second release's code, this fills a store and prints what that release lists."""

import json
import os
import sys

from click.testing import CliRunner
from proxy.gate.gate import Gate

from console.cli import main
from proxy.change.intents import Delete, Edit, Replacement, Write
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.gate.session import Session
from proxy.store.database import FORMAT_VERSION

assert FORMAT_VERSION == 2
gate, root = Gate(), sys.argv[1]


def writegate(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert not result.exit_code, result.output
    return result.stdout


def connect(name, **flags):
    session = Session(gate, Agent(name=name, roots=(root,)), flags)
    return session, lambda intent: session.propose("test", intent).id


writegate("checkpoint", root, "-m", "at the start")
holder, propose = connect("holder")
writegate("approve", propose(Delete("big", recursive=True)))
writegate("reject", propose(Write(".env", File.of(b"KEY=1"))), "--reason", "No secrets.")
os.remove(os.path.join(root, "gone"))
writegate("checkpoint", root)
stager, propose = connect("stager", stage=True)
propose(Write("staged", File.of(b"one\n")))
writegate("comment", propose(Edit("staged", (Replacement("one", "two"),))), "staged:1", "Why?")
holder.close()
stager.close()
listings = "log", "checkpoints", "tasks", "comments"
print(json.dumps({name: json.loads(writegate(name, "--json")) for name in listings}))
