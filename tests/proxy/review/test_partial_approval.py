"""Part of a change or a set is approved: hunks, single lines or whole files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.change.text.diff import Diff
from proxy.change.text.line_selection import LineSelection, content_without
from proxy.gate import decisions
from proxy.history import undo_applied
from proxy.review.cache import ReviewCache
from proxy.review.net_diffs import NetDiffCache
from proxy.review.partial_approval import Omission
from proxy.util.errors import Refusal
from tests.support.hunks import apply_hunks
from tests.support.world import edit, numbered, snapshot


def lines(old=(), new=()):
    """By the numbers that a person sees."""
    return LineSelection(frozenset(n - 1 for n in old), frozenset(n - 1 for n in new))


@pytest.mark.parametrize(
    ("old", "new", "left_out", "result"),
    [
        ("a\nb\n", "A\nB\n", lines([2], [2]), "A\nb\n"),
        ("a\nb\n", "A\nB\n", lines([1], [1]), "a\nB\n"),
        ("a\nb\n", "A\nB\n", lines([1, 2]), "a\nb\nA\nB\n"),
        ("a\nb\n", "A\nB\n", lines([], [1]), "B\n"),
        ("x = 1\ny = 2\n", "# why\nx = 10\ny = 20\n", lines([2], [3]), "# why\nx = 10\ny = 2\n"),
        ("a\nb", "a\nB", lines([2]), "a\nb\nB"),
        ("a\r\nb", "a\r\nB\r\n", lines([2]), "a\r\nb\r\nB\r\n"),
        ("a\nb\n", "A", lines([2]), "A\nb\n"),
    ],
)
def test_lines_that_stay_keep_their_place(old, new, left_out, result):
    assert content_without(Diff(old.encode(), new.encode()), left_out).decode() == result
    wide = Diff(old.encode("utf-16"), new.encode("utf-16"))
    assert content_without(wide, left_out) == result.encode("utf-16")


TEXTS = st.lists(
    st.sampled_from([b"a\n", b"b\n", b"ab\n", b"c\r\n", b"\xe9\n", b"\n"]), max_size=25
)


@given(TEXTS, TEXTS, st.randoms(use_true_random=False))
def test_any_choice_of_lines_writes_just_those_and_in_their_order(old, new, random):
    diff = Diff(b"".join(old), b"".join(new))
    changed = LineSelection.of(diff.blocks)
    out = LineSelection(
        *(frozenset(n for n in sorted(side) if random.random() < 0.5) for side in changed)
    )
    result = Diff(b"", content_without(diff, out)).new.lines
    staying = [line for n, line in enumerate(old) if n not in changed.old - out.old]
    coming = [line for n, line in enumerate(new) if n not in out.new]
    assert sorted(result) == sorted(coming + [old[n] for n in out.old])
    for expected in (staying, coming):
        rest = iter(result)
        assert all(line in rest for line in expected)
    hunks = dict(enumerate(diff.hunks(), 1))
    chosen = {n for n in hunks if random.random() < 0.5}
    others = LineSelection.of(block for n in hunks.keys() - chosen for block in hunks[n].blocks)
    assert content_without(diff, others) == apply_hunks(diff, chosen)


class Staged:
    def __init__(self, world):
        self.world, self.agent = world, world.serve("--stage")

    def look(self):
        gate = self.world.gate
        return ReviewCache(gate, NetDiffCache(gate)).load(
            [entry.id for entry in self.world.queue()]
        )

    def approve(self, left_out, review=None):
        review = review or self.look()
        paths = {str(self.world.root / name): out for name, out in left_out.items()}
        choice = {path: Omission(review.steps[path], out) for path, out in paths.items()}
        return decisions.approve(self.world.gate, review.revisions, "test", choice=choice)

    @property
    def files(self):
        return {name: content for name, (_, content) in snapshot(self.world.root).items()}


@pytest.fixture
def staged(world):
    return Staged(world)


def test_a_set_is_applied_without_them_and_its_agent_is_told(world, staged):
    world.write({"a.txt": "1\n2\n", "old/b.txt": "x\ny\n", "gone.txt": "p\nq\n", "c.txt": "c\n"})
    (world.root / "old/b.txt").chmod(0o750)
    before, agent = snapshot(world.root), staged.agent
    agent.call("write_file", path="a.txt", content="one\ntwo\n")
    agent.call("move_file", source="old/b.txt", destination="new/b.txt")
    agent.call("write_file", path="new/b.txt", content="X\nY\n")
    agent.call("delete_path", path="gone.txt")
    agent.call("write_file", path="deep/er/no.txt", content="no\n")
    agent.call("write_file", path="some/yes.txt", content="yes\nno\n")
    agent.call("write_file", path="some/no.txt", content="no\n")
    agent.call("move_file", source="c.txt", destination="to/c.txt")
    done = staged.approve(
        {
            "a.txt": lines([2], [2]),
            "new/b.txt": lines([1], [1]),
            "gone.txt": lines([2]),
            "deep/er/no.txt": lines([], [1]),
            "some/yes.txt": lines([], [2]),
            "some/no.txt": None,
            "to/c.txt": None,
        }
    )
    assert staged.files == {
        "a.txt": b"one\n2\n",
        "c.txt": b"c\n",
        "gone.txt": b"q\n",
        "old": None,
        "new": None,
        "new/b.txt": b"x\nY\n",
        "some": None,
        "some/yes.txt": b"yes\n",
    }
    assert (world.root / "new/b.txt").stat().st_mode & 0o777 == 0o750
    told = agent.call("read_text_file", path="a.txt").text
    assert all(
        part in told for part in ("NOT on disk", "-2\n+two", "-x\n+X", "to/c.txt: the whole change")
    )
    assert not world.queue()
    assert "only partly" in world.gate.changes.entry(1).note
    undo_applied.undo(world.gate, [done.id], "test")
    assert snapshot(world.root) == before


def test_a_choice_follows_its_lines_but_no_other_diff(world, staged):
    world.write({"a.txt": numbered(60), "b.txt": "b\n"})
    for number in (30, 50):
        staged.agent.call("edit_file", path="a.txt", edits=edit(f"line {number}\n", "new\n"))
    staged.agent.call("write_file", path="b.txt", content="B\n")
    review = staged.look()
    staged.agent.call("edit_file", path="a.txt", edits=edit("line 40\n", "later\n"))
    newer = staged.look()
    choice = {path: Omission(review.steps[path], lines([30], [30])) for path in [min(review.steps)]}
    with pytest.raises(Refusal, match="has changed since part of it was left out"):
        decisions.approve(world.gate, newer.revisions, "test", choice=choice)
    decisions.reject(world.gate, [4], "test")
    world.write({"a.txt": "mine\n" + numbered(60)})
    decisions.approve(world.gate, review.revisions, "test", choice=choice)
    assert world.read("a.txt").decode() == "mine\n" + numbered(60, l50="new")


def test_what_another_file_needs_cannot_be_left_out_nor_can_everything(world, staged):
    world.write({"a.txt": "a\n"})
    staged.agent.call("move_file", source="a.txt", destination="b.txt")
    staged.agent.call("write_file", path="a.txt", content="fresh\n")
    with pytest.raises(Refusal, match=r"b\.txt cannot be left out without .*a\.txt"):
        staged.approve({"b.txt": None})
    with pytest.raises(Refusal, match="Nothing is chosen"):
        staged.approve({"a.txt": None, "b.txt": None})
    assert staged.files == {"a.txt": b"a\n"}
    assert len(world.queue()) == 2
