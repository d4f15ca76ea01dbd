"""Run with the first release's code, this fills a store with all that it could hold."""

import sys

from proxy.gate.gate import Gate

from proxy.change.intents import Call, Delete, Edit, Move, Replacement, Write
from proxy.change.nodes import File
from proxy.change.records import Agent
from proxy.gate import access, deciding, undoing
from proxy.gate.session import Session
from proxy.store.database import FORMAT_VERSION

assert FORMAT_VERSION == 1
gate = Gate()


def connect(name, **flags):
    session = Session(gate, Agent(name=name, roots=(sys.argv[1],)), flags)
    return session, lambda intent, **more: session.propose("test", intent, **more).id


def write(path, text):
    return Write(path, File.of(text.encode()))


holder, propose = connect("holder")
propose(write("allowed", "by a rule\n"))
deciding.approve(gate, {propose(Delete("big", recursive=True)): 1}, "ana (console)")
deciding.approve(gate, {propose(Move("tree", "moved")): 1}, "ana (console)")
deciding.approve(gate, {propose(write("undone", "x")): 1}, "ana (console)")
undoing.undo(gate, [4], "ana (console)")
deciding.reject(gate, [propose(write(".env", "KEY=1"))], "ana (console)", "No secrets.")
propose(write("long", "short\n"))
access.grant(gate, holder.agent.id, sys.argv[1])
propose(write("granted", "x"))
deciding.withdraw(gate, propose(Call(File.of(b"{}")), forwarded=True), "Gone.")
stager, propose = connect("stager", stage=True)
propose(write("staged", "one\n"))
propose(Edit("staged", (Replacement("one", "two"),)))
holder.close()
stager.close()
