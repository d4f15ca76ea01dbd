"""What Claude Code's NotebookEdit makes of a notebook."""

import json

from proxy.errors import Refusal
from proxy.hooks.hosts import Json


def edited(text: str, arguments: Json) -> str:
    """The host gives a new cell a random id, which cannot be shown beforehand."""
    try:
        notebook = json.loads(text)
        cells = notebook["cells"]
        places = {f"cell-{n}": n for n in range(len(cells))}
        places |= {cell["id"]: n for n, cell in enumerate(cells) if "id" in cell}
    except (ValueError, LookupError, TypeError):
        raise Refusal("The file is missing, or is not a notebook.") from None
    mode, name = arguments.get("edit_mode") or "replace", arguments.get("cell_id")
    kind, source = arguments.get("cell_type"), arguments.get("new_source")
    if mode == "insert" and not name:
        cells.insert(0, _cell({"cell_type": kind, "source": source, "metadata": {}}))
    elif (place := places.get(str(name))) is None:
        raise Refusal(f"The notebook has no cell {name}.")
    elif mode == "insert":
        cells.insert(place + 1, _cell({"cell_type": kind, "source": source, "metadata": {}}))
    elif mode == "delete":
        del cells[place]
    else:
        cells[place] = _cell(cells[place] | {"source": source})
        cells[place] |= {"cell_type": kind} if kind else {}
    return json.dumps(notebook, indent=1, ensure_ascii=False)


def _cell(cell: Json) -> Json:
    """Code that has changed has not run yet."""
    not_run: Json = {"execution_count": None, "outputs": []}
    return cell | not_run if cell.get("cell_type") == "code" else cell
