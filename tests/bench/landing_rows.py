"""What committing a task adds to approving it."""

from tests.bench.measuring import Rows, interleaved
from tests.bench.rig import source
from tests.bench.run_rows import timed
from tests.support.project import IDENTITY
from tests.support.world import WRITEGATE

ROWS = Rows()
_EDIT = "find src -type f | xargs sed -i '$a changed = True'; git commit -qam changed"


def land_and_approve(rig, files, rounds):
    """Each sample decides a new run, which has changed and committed every file."""
    text = source(4000).rpartition("\n\n")[0]
    rig.world.write({f"src/p{n // 50}/m{n}.py": f"NUMBER = {n}\n{text}\n" for n in range(files)})
    rig.world.env |= IDENTITY
    timed(rig, "sh", "-ec", "git init -q; git config gc.auto 0; git add -A; git commit -qm start")

    def decide(command):
        timed(rig, *WRITEGATE, "run", "--no-sandbox", "--", "sh", "-ec", _EDIT)
        timed(rig, "sync")
        seconds = timed(rig, *WRITEGATE, command, "--task", str(rig.world.queue()[0].task))
        timed(rig, "git", "commit", "--allow-empty", "-qam", "by hand")
        return seconds

    return interleaved(lambda: decide("land"), lambda: decide("approve"), rounds=rounds, warm_up=0)


@ROWS.add("Land a task that changed 2,000 files", "approving it", 1.5)
def land(rig):
    return land_and_approve(rig, 2000, rounds=3)
