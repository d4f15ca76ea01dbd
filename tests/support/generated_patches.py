"""Seeded `*** Begin Patch` patches, with the files that they are for.

The files repeat a few lines that differ only in white space or punctuation, so that a hunk fits in
several places. The patches have the slips that models make.
"""

import random
from typing import NamedTuple

_LINES = [
    *("def f():", "    def f():", "def f(): ", "x", "x", "  x", "x\t", "y", "y", "z", "", "", " "),
    *("a - b", "a \u2013 b", "a \u2212 b", "'q'", "\u2018q\u2019", "a...", "a\u2026", "\xa0y"),
    *("x\x1f", "x\x85", "+x", "@@"),
]


class Case(NamedTuple):
    files: dict[str, bytes]
    patch: str


def generate(seed, folder=""):
    """`folder` goes before each path in the patch."""
    return _Generator(seed, folder).case()


class _Generator(random.Random):
    def __init__(self, seed, folder):
        super().__init__(seed)
        self.folder, self.files = folder, {}

    def chance(self, percent):
        return self.randrange(100) < percent

    def case(self):
        lines = ["*** Environment ID: local"] if self.chance(3) else []
        for name in "ab" if self.chance(20) else "a":
            make = self.choices([self.update, self.add, self.delete], [16, 3, 1])[0]
            lines += make(name) + ([""] if self.chance(8) else [])
        if self.chance(4):
            slips = ["text", "*** End Patch\n*** Begin Patch", "*** End of File", "@@", " ", ""]
            lines.insert(self.randint(0, len(lines)), self.choice(slips))
        lines = [f"{line}\r" if self.chance(2) else line for line in lines]
        patch = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        forms = [f"{patch}\n", patch, patch.replace("\n", "\r\n"), f"<<'EOF'\n{patch}\nEOF\n"]
        forms += [f"\n{patch}\n\n", f"Here:\n{patch}", f"{patch}\nDone."]
        return Case(self.files, self.choices(forms, [80, 8, 5, 2, 2, 1, 1])[0])

    def file(self, name):
        few = self.sample(_LINES, 6) + _LINES[:2] + [""]
        lines = self.choices(few, k=self.choice([0, 1, 3, 6, 10, 14, 14]))
        endings = self.choices([["\n"], ["\r\n"], ["\n", "\r\n"]], [6, 2, 2])[0]
        text = "".join(line + self.choice(endings) for line in lines)
        if self.chance(15):
            text = text.removesuffix("\n").removesuffix("\r")
        self.files[name] = (("\ufeff" if self.chance(6) else "") + text).encode()
        return lines

    def add(self, name):
        if self.chance(15):
            self.file(name)
        lines = self.choices(["+new", "+new", "+", "+  new "], k=self.randint(0, 3))
        return [f"*** Add File: {self.folder}{name}", *lines]

    def delete(self, name):
        if self.chance(85):
            self.file(name)
        return [f"*** Delete File: {self.folder}{name}"]

    def update(self, name):
        old, lines = self.file(name), [f"*** Update File: {self.folder}{name}"]
        if self.chance(12):
            target = self.choice([f"{name}2", f"{name}2", f"new/{name}", name])
            lines.append(f"*** Move to: {self.folder}{target}")
            if target.endswith("2") and self.chance(25):
                self.file(target)
            if self.chance(25):
                return lines
        done = 0
        for number in range(self.choice([1, 1, 2, 3])):
            start = self.randint(done, min(len(old), done + 6))
            end = min(len(old), start + self.choice([0, 1, 1, 2, 3, 5]))
            if number or self.chance(90):
                lines += self.anchors(old[done:start])
            lines += self.changes(old[start:end], f"new {number}")
            if self.chance(25 if end == len(old) else 3):
                lines.append("*** End of File")
            done = end
        return lines

    def anchors(self, above):
        if self.chance(3):
            return ["@@ -1,2 +1,2 @@"]
        if not above or self.chance(45):
            return ["@@"]
        places = sorted(self.choices(range(len(above)), k=2 if self.chance(8) else 1))
        space = " " if self.chance(96) else ""
        return [f"@@{space}{self.quoted(above[place], 25)}" for place in places]

    def changes(self, old, new):
        lines = []
        for line in old:
            signed = self.choice(" -") + self.quoted(line, 6)
            lines.append("" if signed == " " and self.chance(50) else signed)
        for _ in range(self.choice([0, 1, 1, 1, 1, 2])):
            lines.insert(self.randint(0, len(lines)), "+" if self.chance(15) else f"+{new}")
        return lines + ([self.choice(["", " ", "-"])] if self.chance(6) else [])

    def quoted(self, line, percent_wrong):
        if not self.chance(percent_wrong):
            return line
        return self.choice([line.strip(), line.strip(), f" {line} ", self.choice(_LINES)])
