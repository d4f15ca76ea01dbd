"""A run deletes the changes that it has withdrawn, perhaps while the console is drawing them."""

import pytest

from console.queue.feed import Feed
from proxy.workspace import free_space
from tests.support.stepped_run import stepped

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("git")]


def keep_rows_for_one_read(patch, changes, stored, reader):
    """This is as if the rows had been read just before they and their content were deleted."""
    rows, read = pytest.MonkeyPatch(), reader.read
    rows.setattr(changes, "get", stored.get)
    rows.setattr(changes, "entry", stored.get)

    def read_and_forget(*arguments):
        try:
            return read(*arguments)
        finally:
            rows.undo()

    patch.setattr(reader, "read", read_and_forget)


@pytest.mark.parametrize("moment", ["before the read", "during the read"])
async def test_a_change_that_its_run_deletes_is_no_error(world, person, monkeypatch, moment):
    monkeypatch.setattr(free_space, "KEPT_CHANGES", 0)
    monkeypatch.setattr(free_space, "_GRACE_SECONDS", 0)
    review = person.app.main.review
    with stepped(world, {}) as run:
        run.command("echo temporary > a; echo lasting > b")
        run.settle()
        await person.sees("2 waiting", "+ temporary", "+ lasting")
        stored = {entry.id: world.gate.changes.get(entry.id) for entry in world.queue()}
        with monkeypatch.context() as patch:
            patch.setattr(Feed, "_catch_up", lambda _: False)  # The list of changes lags behind.
            run.command("rm a")
            run.settle()
            run.run.sync.set.delete_discards(at_once=True)
            assert run.pending() == [("b",)]
            if moment == "during the read":
                keep_rows_for_one_read(patch, world.gate.changes, stored, review.loader.reader)
            review.loader.review_document = None
            review.loader.reload()
            await person.until(lambda: not review.loader._loading)
            await person.pilot.pause()
            assert "is gone" not in person.screen and "no longer" not in person.screen
            assert not review.guard.is_shown
        await person.sees("1 waiting", "+ lasting")
        await person.sees_no("temporary")
        await person.decide("a")
        await person.until((run.root / "b").exists)
