"""Describe each key of `config.toml`, from its docstring in the schema or from its flag's help."""

import ast
import inspect
import json
from itertools import pairwise

from proxy.config.schema import AgentTable, Config, ProjectSettings, Rule, Settings
from proxy.util.units import format_size
from tests.docs import commands
from tests.docs.markdown import prose, table


def parts():
    flags = commands.flags_of("serve")
    inherited = Settings.model_fields | ProjectSettings.model_fields
    return {
        "general": _table(Config, _docstrings(Config), without=inherited),
        "project": _table(ProjectSettings, _docstrings(ProjectSettings)),
        "agent": _table(AgentTable, _docstrings(AgentTable)),
        "rule": _table(Rule, _docstrings(Rule)),
        "serve": _table(Settings, {key: commands.meaning(flag) for key, flag in flags.items()}),
    }


def _table(model, meanings, without=()):
    keys = [key for key in model.model_fields if key not in without]
    undescribed = [key for key in keys if key not in meanings]
    assert not undescribed, f"Describe these keys of {model.__name__}: {undescribed}"
    rows = ((f"`{key}`", _default(key, model.model_fields[key]), meanings[key]) for key in keys)
    return table(("Key", "Default", "Meaning"), rows)


def _docstrings(model):
    """Return the string that stands under each field in the model's source."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    return {
        field.target.id: prose(below.value.value)
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _default(key, field):
    if field.is_required():
        return "required"
    if field.default in (None, "", (), {}):
        return ""
    is_size = key.endswith("_size")
    value = format_size(field.default).replace(" ", "") if is_size else field.default
    return f"`{json.dumps(value)}`"
