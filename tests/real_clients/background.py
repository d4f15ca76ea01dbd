"""A real agent at work on tasks, in a network with no way out. The test is its model:

agent = InstalledAgent(world, network, "codex")
talk = agent.start("Write a greeting.")
talk.do("shell", "echo hello > greeting.txt")
talk.finish()

The model tells the conversations apart by their first prompts.
"""

import json
import os
import queue
import shutil
import threading

from proxy.agents.registry import AGENTS
from proxy.frontend import tasks
from proxy.queue.task_status import has_live_run
from tests.real_clients import cache
from tests.real_clients.driving import DEADLINE
from tests.real_clients.model import Model
from tests.real_clients.network import PORT
from tests.real_clients.programs import PROGRAMS, PROMPT, URL
from tests.support.running_command import Running
from tests.support.wire import until
from tests.support.world import write_tree

# `start` passes no flag that chooses a model, so that is in the person's own settings.
_SETTINGS = {
    "codex": {
        ".codex/config.toml": 'model = "gpt-5.5"\nmodel_provider = "standin"\n'
        f"[model_providers]\nstandin = {{{PROGRAMS['codex'].provider}}}\n"
    },
    "opencode": {
        ".config/opencode/opencode.json": json.dumps(
            # OpenCode writes a `$schema` into a config that has none.
            {"$schema": "https://example.com/config.json", "model": "standin/model"}
        )
    },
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


def holds(request, text):
    return json.dumps(text)[1:-1] in json.dumps(request)


class Conversation:
    """The model's side of one task."""

    def __init__(self, world, program, prompt):
        self.world, self.program, self.prompt = world, program, prompt
        self.task, self.requests, self.calls, self._answered = 0, [], queue.Queue(), 0

    def request(self):
        """All that the model is sent next."""
        until(self._is_asked, "a request to the model", DEADLINE)
        return self.requests[self._answered]

    def do(self, kind, target, *texts):
        """Have the model call one of the agent's own tools, and return what it is told of that."""
        target = target if kind == "shell" else str(self.world.root / target)
        self._answer(self.program.call(kind, target, *texts))
        return self.program.api.results(self.request())[-1]

    def finish(self):
        """End the model's turn, and return the task's status once its run is over."""
        self._answer(None)
        until(lambda: not self._is_running(), "its end", DEADLINE)
        return self.status()

    def status(self):
        return tasks.status_of(self.world.gate, self.task)

    def output(self):
        return tasks.output(self.world.gate, self.task)

    def _answer(self, call):
        self.request()
        self._answered += 1
        self.calls.put(call)

    def _is_asked(self):
        is_asked = len(self.requests) > self._answered
        assert is_asked or self._is_running(), f"it ended: {self.status().failure} {self.output()}"
        return is_asked

    def _is_running(self):
        """This is polled, so it reads much less than `status` does."""
        return has_live_run(self.world.gate, self.world.gate.tasks.get(self.task))


class _SharedModel(Model):
    def __init__(self, api, listener):
        super().__init__(api, listener)
        self.conversations = []

    def answer(self, request):
        talk = next(talk for talk in self.conversations if holds(request, talk.prompt))
        talk.requests.append(request)
        return self.api.events(f"call_{os.urandom(4).hex()}", talk.calls.get())


class InstalledAgent:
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
        self.name, self.model = name, _SharedModel(self.program.api, network.listen("", PORT))
        threading.Thread(target=self.model.serve_forever, args=[0.05], daemon=True).start()
        network.callback(self._close)

    def move_model_to(self, address):
        """Change the base URL in the person's variables and settings."""
        url = f"http://{address}:{PORT}"
        self.world.env |= {name: value.replace(URL, url) for name, value in self.world.env.items()}
        for name, text in _SETTINGS.get(self.name, {}).items():
            (self.world.outside / name).write_text(text.replace(URL, url))

    def start(self, prompt):
        talk = self._conversation(prompt)
        talk.task = int(self.world.cli("start", "--root", self.world.root, prompt).stdout)
        return talk

    def run(self, prompt):
        """As the person runs it, with its own flags. Return the conversation and the command."""
        talk, known = self._conversation(prompt), len(self.world.gate.tasks.all())
        words = [prompt if word == PROMPT else word for word in self.program.words]
        command = [AGENTS[self.name].client().program, *words, *self.program.lenient]
        trusted = {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
        running = Running(self.world, "run", "--root", self.world.root, "--", *command, env=trusted)
        running.send(b"")
        talk.task = until(lambda: self.world.gate.tasks.all()[known:])[0].id
        until(lambda: talk.status().task.last_run)
        return talk, running

    def _conversation(self, prompt):
        self.model.conversations.append(talk := Conversation(self.world, self.program, prompt))
        return talk

    def _close(self):
        for talk in self.model.conversations:
            if talk.task:
                tasks.stop(self.world.gate, talk.task)
            talk.calls.put(None)
        self.model.shutdown()
