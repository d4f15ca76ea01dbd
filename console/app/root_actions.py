"""Give an agent another folder or host, or take one away, from the Roots panel."""

import asyncio
from typing import Any

from textual.app import App

from console.app import host_actions
from console.app.host_actions import Report
from console.app.roots_list import RootAccess
from console.text import describe
from console.text.escape import visible
from console.widgets.dialogs import Confirm, Prompt, show_problem
from proxy.gate import access
from proxy.queue.state import Gate
from proxy.util.errors import EXPECTED


async def ask_to_add(app: App[Any], gate: Gate, row: RootAccess | None, report: Report) -> None:
    """Ask which folder to give the row's agent. For a run, ask which host to open instead."""
    if not (row and (agent := row.agent)):
        show_problem(app, "Select a connected agent under Roots first.")
        return
    if agent.has_own_network:
        await host_actions.ask_for_host(app, gate, agent, report)
        return

    async def add(folder: str) -> None:
        try:
            added = await asyncio.to_thread(access.add_root, gate, agent.id, folder)
            report(f"✓ Added {describe.short_path(added)}")
        except EXPECTED as error:
            show_problem(app, error)

    def start(folder: str) -> None:
        if folder:
            app.run_worker(add(folder))

    await Prompt(f"Add a folder for {visible(agent.name)}", "~/notes", "add").ask(app, start)


async def confirm_and_revoke(
    app: App[Any], gate: Gate, row: RootAccess | None, report: Report
) -> None:
    """Take back the row's folder, grant or answer about a host. Run this in a worker."""
    if row and row.answer:
        await host_actions.confirm_and_forget(app, gate, row.answer, report)
        return
    if not row or not row.agent or not row.folder:
        show_problem(app, "Select an agent's folder, grant or host under Roots first.")
        return
    granted, where = row.mode == "granted", describe.short_path(row.folder)
    effect = "will have to ask again to write under" if granted else "will no longer reach"
    terms = [(f"{visible(row.agent.name)} {effect} {where}.", "text")]
    if await app.push_screen_wait(Confirm("Revoke?", terms, "revoke")):
        revoke = access.revoke_grant if granted else access.revoke_root
        try:
            await asyncio.to_thread(revoke, gate, row.agent.id, row.folder)
            report(f"✓ Revoked {where}")
        except EXPECTED as error:
            show_problem(app, error)
