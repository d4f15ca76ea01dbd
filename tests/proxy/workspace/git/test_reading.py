"""Reading a private repository, in which the command may have put anything."""

import pytest

from proxy.disk.git.config import GitSetting
from proxy.disk.git.repository import Head, Repository
from proxy.disk.nofollow import NoFollowDir
from proxy.util.errors import Refusal
from proxy.workspace.git.create import create_private
from proxy.workspace.git.objects import quarantine
from proxy.workspace.git.refs import read_head, read_refs
from proxy.workspace.git.settings import RealSettings, config_text

pytestmark = pytest.mark.usefixtures("git")

LOOSE = 'loose() { echo .git/objects/$(git rev-parse "$1" | sed "s,..,&/,"); }'


class Copy:
    """A copy of the project with a private repository."""

    def __init__(self, project):
        self.project, self.path = project, project.world.base / "copy"
        self.real, self.git_dir = Repository.at(str(project.root)), str(project.root / ".git")
        self.files = NoFollowDir(str(self.path), str(project.root))
        create_private(self.real, self.real.top, str(self.path / ".git"), sandboxed=False)
        self.sh("git checkout -q .")

    def sh(self, script):
        return self.project.sh(f"{LOOSE}; {script}", self.path).strip()

    def objects(self):
        return quarantine(self.real, self.files, self.git_dir)


@pytest.fixture
def copy(project):
    project.commit({"a": "a\n"})
    return Copy(project)


@pytest.mark.parametrize("storage", ["loose", "packed", "reftable"])
def test_refs_and_stashes_are_read_however_they_are_stored(request, copy, storage):
    copy.sh("""git switch -qc topic/x; echo b > a; git commit -qam b; git tag -am text v1
        for n in 1 2; do echo $n > a; git stash -q; done""")
    expected = copy.sh("git rev-parse HEAD v1 stash@{0} stash@{1}").split()
    if storage == "reftable":
        request.getfixturevalue("new_git")
        copy.sh("git refs migrate --ref-format=reftable")
    elif storage == "packed":
        copy.sh("git pack-refs --all")
    found = read_refs(copy.files, copy.git_dir)
    assert [found.head.commit, found.tags["v1"], *found.stashes] == expected
    assert found.head == read_head(copy.files, copy.git_dir)
    assert found.head.branch == "refs/heads/topic/x" and {*found.branches} == {"main", "topic/x"}
    assert found.last_made == [found.head.commit]


def test_links_and_malformed_names_are_not_read(copy):
    real_ref = copy.project.root / ".git/refs/heads/main"
    copy.sh(f"""cd .git/refs; cp heads/main 'heads/a b'; echo junk > heads/junk; mkfifo heads/pipe
        ln -s {real_ref} heads/link; rmdir tags; ln -s {real_ref.parent} tags
        echo 'ref: refs/../refs/heads/main' > ../HEAD""")
    found = read_refs(copy.files, copy.git_dir)
    assert [*found.refs] == ["refs/heads/main"] and found.head == Head("", "")


def test_only_what_a_commit_needs_is_kept_whatever_its_pack_is_called(copy):
    unwanted = copy.sh("echo unwanted | git hash-object -w --stdin")
    tip = copy.sh("""echo b > a; git commit -qam b
        git maintenance run --task=loose-objects >/dev/null
        git prune-packed; ls .git/objects/pack/loose-*.pack >/dev/null
        echo c > a; git commit -qam c; git rev-parse HEAD""")
    with copy.objects() as objects:
        assert objects.git("log", "--format=%s", tip) == b"c\nb\nstart\n"
        assert not copy.real.existing([tip])
        objects.keep(tip)
    copy.project.sh(f"git branch theirs {tip}; git fsck --no-dangling")
    assert not copy.real.existing([unwanted])


@pytest.mark.parametrize(
    "damage",
    [
        "cp -f $(loose $(echo other | git hash-object -w --stdin)) $blob",
        "head -c 5 $blob > cut; mv -f cut $blob",
        "mv $blob elsewhere; ln -s $PWD/elsewhere $blob",
    ],
    ids=["other-content", "cut-short", "link"],
)
def test_an_object_that_is_not_what_its_name_says_counts_as_missing(copy, damage):
    tip = copy.sh(f"echo b > a; git commit -qam b; blob=$(loose @:a); {damage}; git rev-parse @")
    with copy.objects() as objects, pytest.raises(Refusal, match="missing"):
        objects.keep(tip)
    assert not copy.real.existing([tip])


def test_a_tree_that_git_would_not_fetch_is_refused(copy):
    tip = copy.sh("""printf '100644 blob %s\\t.git\\n' $(git rev-parse @:a) | git mktree > tree
        git commit-tree -m bad $(cat tree)""")
    with copy.objects() as objects, pytest.raises(Refusal, match="hasDotgit"):
        objects.keep(tip)
    assert not copy.real.existing([tip])


def test_a_damaged_lfs_file_never_reaches_the_users_store(git_lfs, copy):
    tip = copy.sh("""git lfs install --skip-repo >/dev/null; git lfs track big >/dev/null
        seq 99 > big; git add .; git commit -qm big; echo other > $(find .git/lfs/objects -type f)
        git rev-parse HEAD""")
    with copy.objects() as objects, pytest.raises(Refusal, match="damaged"):
        objects.keep(tip)
    assert not copy.project.sh("find .git/lfs -type f") and not copy.real.existing([tip])


def test_a_reftables_refs_stashes_and_reflog_reach_the_copy_as_files(project, new_git):
    project.sh("""git init -qb main --ref-format=reftable; echo a > a; git add a; git commit -qm a
        git tag -am text v1; git symbolic-ref refs/remotes/o/HEAD refs/heads/main
        git switch -qc side; for n in 1 2; do echo $n > a; git stash -qm "stash $n"; done""")
    state = "git show-ref -d --head; git stash list --date=raw; git rev-parse --abbrev-ref @{-1}"
    copy = Copy(project)
    assert copy.sh(state) == project.sh(state).strip()
    assert copy.sh("git rev-parse --show-ref-format; git fsck --no-dangling") == "files"


def test_git_reads_back_any_setting_that_is_written(project):
    project.sh("git init -q")
    settings = [
        GitSetting('url.https://a.b/c "d" \\e.insteadof', " x;y#z\t"),
        GitSetting("alias.two", '!echo "a\\b"\necho c'),
        GitSetting("alias.two", ""),
        GitSetting("some..flag", None),
    ]
    (project.root / ".git/config").write_bytes(config_text(settings))
    found = RealSettings(Repository.at(str(project.root))).for_private_repository()
    assert found[: len(settings)] == settings
