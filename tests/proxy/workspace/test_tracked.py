"""A run reviews what git tracks or does not ignore, as git itself tells it."""

import pytest

pytestmark = pytest.mark.usefixtures("git")


def test_an_edit_to_a_tracked_file_in_an_ignored_folder_is_queued_under_a_split_index(project):
    project.commit({"build/kept": "old\n"})
    project.sh("echo build > .git/info/exclude; git update-index --split-index")
    project.run("echo new > build/kept; echo new > build/made")
    assert project.pending() == ["build/kept"]


def test_core_excludesfile_takes_the_place_of_the_default_ignore_file(project):
    project.commit({"a": "a\n"})
    project.sh("mkdir -p ~/.config/git; echo notes > ~/.config/git/ignore; echo cache > ~/own")
    project.sh("git config --global core.excludesFile '~/own'; mkdir notes cache")
    project.run("echo new > notes/a; echo new > cache/a")
    assert project.pending() == ["notes/a"]
