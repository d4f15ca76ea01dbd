"""A real agent that `writegate start` runs, in a network with no way out. The test is its model:

agent = StartedAgent(world, network, "codex")
task = agent.start("Write a greeting.")
agent.do("shell", "echo hello > greeting.txt")
agent.finish(task)
"""

import json
import os
import shutil
import threading

from proxy.agents.registry import AGENTS
from proxy.frontend import tasks
from tests.real_clients import cache
from tests.real_clients.driving import DEADLINE
from tests.real_clients.model import Model
from tests.real_clients.network import PORT
from tests.real_clients.programs import PROGRAMS
from tests.support.wire import until
from tests.support.world import write_tree

# `start` passes no flag that chooses a model, so that is in the person's own settings.
_SETTINGS = {
    "codex": {
        ".codex/config.toml": 'model = "gpt-5.5"\nmodel_provider = "standin"\n'
        f"[model_providers]\nstandin = {{{PROGRAMS['codex'].provider}}}\n"
    },
    "opencode": {".config/opencode/opencode.json": json.dumps({"model": "standin/model"})},
}
_VARIABLES = {
    "gemini-cli": {"GEMINI_MODEL": "gemini-2.5-pro"},
    "copilot-cli": {"COPILOT_MODEL": "stand-in"},
    "qwen-code": {"OPENAI_MODEL": "stand-in"},
}
# The rig sets these for a client that runs by itself. Here they are left to Writegate.
_LEFT_OUT = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_TMPDIR",
    "GEMINI_CLI_TRUST_WORKSPACE",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "npm_config_fetch_retries",
)


class StartedAgent:
    """Installs the agent for the world's commands, as the only one on their PATH."""

    def __init__(self, world, network, name):
        self.world, self.program = world, PROGRAMS[name]
        (folder := world.base / "bin").mkdir()
        (folder / AGENTS[name].client().program).symlink_to(cache.MODULES / self.program.path)
        (folder / "node").symlink_to(cache.node())
        system = dict.fromkeys(os.path.dirname(shutil.which(n)) for n in ("git", "bwrap", "sh"))
        world.env |= {k: v for k, v in self.program.env.items() if k not in _LEFT_OUT}
        world.env |= _VARIABLES.get(name, {}) | {"PATH": ":".join([str(folder), *system])}
        write_tree(world.outside, _SETTINGS.get(name, {}))
        self.model, self._answered = Model(self.program.api, network.listen(port=PORT)), 0
        threading.Thread(target=self.model.serve_forever, args=[0.05], daemon=True).start()
        network.callback(self._close)

    def start(self, prompt):
        return int(self.world.cli("start", "--root", self.world.root, prompt).stdout)

    def request(self):
        """All that the model is sent next."""
        until(self._is_asked, "a request to the model", DEADLINE)
        return self.model.requests[self._answered]

    def do(self, kind, target, *texts):
        """Have the model call one of the agent's own tools, and return what it is told of that."""
        target = target if kind == "shell" else str(self.world.root / target)
        self._answer(self.program.call(kind, target, *texts))
        return self.program.api.results(self.request())[-1]

    def finish(self, task):
        """End the model's turn, and return the task's status once its run is over."""
        self._answer(None)
        until(lambda: not tasks.status_of(self.world.gate, task).connected, "its end", DEADLINE)
        self.model.ended = False
        return tasks.status_of(self.world.gate, task)

    def _answer(self, call):
        self.request()
        self._answered += 1
        self.model.calls.put(call)

    def _is_asked(self):
        if len(self.model.requests) > self._answered:
            return True
        gate = self.world.gate
        current = tasks.current(gate)
        ended = [(one.failure, tasks.output(gate, one.task.id)) for one in current]
        assert any(one.connected for one in current), f"the agent has ended: {ended}"
        return False

    def _close(self):
        for one in tasks.current(self.world.gate):
            tasks.stop(self.world.gate, one.task.id)
        self.model.calls.put(None)
        self.model.shutdown()
