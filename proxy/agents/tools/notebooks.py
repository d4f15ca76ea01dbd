"""Edit a Jupyter notebook's cells, and serialize it exactly as a JavaScript agent does."""

import json
from collections.abc import Callable
from typing import Any

from proxy.agents.client_config import Json
from proxy.util.errors import Refusal

NOT_RUN: Json = {"execution_count": None, "outputs": []}


class Notebook:
    """A notebook, and the cell in it that a call names."""

    def __init__(self, text: str, arguments: Json) -> None:
        try:
            self.data: Json = json.loads(text)
            self.cells: list[Json] = self.data["cells"]
            places = {f"cell-{n}": n for n in range(len(self.cells))}
            places |= {cell["id"]: n for n, cell in enumerate(self.cells) if "id" in cell}
            version = self.data.get("nbformat", 0), self.data.get("nbformat_minor", 0)
            self.has_ids = version >= (4, 5)
        except (ValueError, LookupError, TypeError):
            raise Refusal("The file is missing, or is not a notebook.") from None
        self.mode, name = arguments.get("edit_mode") or "replace", arguments.get("cell_id")
        self.kind, self.source = arguments.get("cell_type"), str(arguments.get("new_source"))
        if (place := -1 if self.mode == "insert" and not name else places.get(str(name))) is None:
            raise Refusal(f"The notebook has no cell {name}.")
        self.place = place

    def edit(self, new: Callable[[], Json], changed: Callable[[Json], Json]) -> None:
        """Insert, delete or replace the cell. `new` builds a cell, and `changed` updates one."""
        if self.mode == "insert":
            self.cells.insert(self.place + 1, _clear_outputs(new()))
        elif self.mode == "delete":
            del self.cells[self.place]
        else:
            cell = changed(self.cells[self.place])
            self.cells[self.place] = _clear_outputs(
                cell | ({"cell_type": self.kind} if self.kind else {})
            )

    def text(self, indent: str) -> str:
        return _stringify(self.data, indent, "\n" if indent else "")


def _clear_outputs(cell: Json) -> Json:
    """Clear the outputs of a code cell, and remove the output fields from any other cell."""
    if cell.get("cell_type") == "code":
        return cell | NOT_RUN
    return {key: value for key, value in cell.items() if key not in NOT_RUN}


def _stringify(value: Any, indent: str, margin: str) -> str:
    """Serialize as `JSON.stringify` does, with index keys first and one kind of number."""
    inner = margin + indent
    if isinstance(value, dict) and value:
        keys = sorted(value, key=_key_order)
        colon = ": " if indent else ":"
        rows = [_scalar(key) + colon + _stringify(value[key], indent, inner) for key in keys]
        return "{" + inner + f",{inner}".join(rows) + margin + "}"
    if isinstance(value, list) and value:
        rows = [_stringify(each, indent, inner) for each in value]
        return "[" + inner + f",{inner}".join(rows) + margin + "]"
    return _scalar(value)


def _key_order(key: str) -> int:
    """Return a sort key that puts array indices first, in order, and ranks all other keys equal."""
    is_index = key.isascii() and key.isdigit() and len(key) <= 10 and str(int(key)) == key
    return min(int(key), 2**32 - 1) if is_index else 2**32 - 1


def _scalar(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return json.dumps(value, ensure_ascii=False)
    from decimal import Decimal  # A hook imports this module, and seldom needs this.

    number = Decimal(repr(float(value) + 0.0)).normalize()
    return format(number, "f" if -7 < number.adjusted() < 21 else "e")
