"""`python -m tests.false_alarms`: how often the marks go off on people's real, harmless edits."""

import sys
from functools import partial
from itertools import pairwise

from proxy.change.marks.detect import content_marks, format_marks, name_marks, path_marks
from proxy.change.text.diff import Diff
from proxy.change.text.encoding import is_binary
from tests.support.releases import source_release

RELEASES = {
    "click": ["8.0.4", "8.1.3", "8.1.7", "8.2.1"],
    "flask": ["2.2.5", "2.3.3", "3.0.3", "3.1.0"],
    "httpx": ["0.24.1", "0.26.0", "0.28.1"],
    "rich": ["12.6.0", "13.3.5", "13.9.4"],
    "pytest": ["7.4.4", "8.0.2", "8.3.4"],
    "django": ["4.2.16", "5.0.9", "5.1.4"],
}
TARGET = 0.02


def marks_of_edits(old, new):
    """For each text file that is new or changed."""
    for path, content in new.items():
        if content != old.get(path) and not is_binary(content):
            diff = Diff(old.get(path, b""), content)
            names = [] if path in old else path.split("/")
            marks = name_marks(names) + format_marks(path, partial(new.get, path))
            yield path, [*path_marks([f"/{path}"]), *marks, *content_marks(diff)]


def main():
    rows = {}
    for package, versions in RELEASES.items():
        releases = (source_release(package, version) for version in versions)
        edits = [edit for pair in pairwise(releases) for edit in marks_of_edits(*pair)]
        marked = [(path, marks) for path, marks in edits if marks]
        for path, marks in marked:
            print(f"{package}/{path}: {'; '.join(map(str, marks))}", file=sys.stderr)
        rows[f"{package} {versions[0]} to {versions[-1]}"] = len(edits), len(marked)
    rows["All"] = edits, marked = [sum(column) for column in zip(*rows.values(), strict=True)]
    print("| Releases | Files written | Marked | Share |\n|---|--:|--:|--:|")
    for name, (total, alarms) in rows.items():
        print(f"| {name} | {total:,} | {alarms} | {alarms / total:.1%} |")
    return int(marked / edits >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
