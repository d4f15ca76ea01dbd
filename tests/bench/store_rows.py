"""What a large change leaves in the queue, which pruning never shrinks."""

from proxy.util.units import KB, MB
from tests.bench.checkpoint_rows import shared_project
from tests.bench.measuring import Rows

ROWS = Rows()


@ROWS.add(
    "The queue, after a folder of 100,000 files is moved and then deleted",
    "the limit",
    1,
    lambda size: f"{size / KB:,.0f} KB",
)
def queue_size(rig):
    world = rig.world
    shared_project(rig.root / "old", 100_000)
    world.configure('checkpoints = false\n[[rule]]\naction = "allow"\npaths = ["**"]\n')
    agent = rig.writegate("--hold", "600")
    assert agent.call("move_file", source="old", destination="new").ok
    assert agent.call("delete_path", path="new", recursive=True).ok
    agent.close()
    assert not any(rig.root.iterdir())
    return sum(path.stat().st_size for path in world.state.glob("queue.db*")), MB
