"""Editing a tree."""

import stat

from proxy.change.tree_builder import NEW_FOLDER, TreeBuilder, put_entries, replace_entries
from proxy.change.trees import Dir, Leaf, SkipReason, entries_in, entry_at

FILE = Leaf(stat.S_IFREG | 0o644, 1, b"digest")
PRIVATE = stat.S_IFDIR | 0o710


def folder(**entries):
    return Dir(PRIVATE, entries)


def paths(top):
    return sorted(path for path, _ in entries_in(top) if path)


def test_later_edits_alter_neither_the_original_nor_a_folder_that_was_returned():
    original = folder(a=folder(), untouched=folder())
    tree = TreeBuilder(original)
    tree.put("a/first", FILE)
    earlier = tree.at("a")
    tree.put("a/second", FILE)
    assert paths(original) == ["a", "untouched"]
    assert paths(earlier) == ["first"]
    assert paths(tree.at("a")) == ["first", "second"]
    assert tree.at("untouched") is original.entries["untouched"]


def test_a_missing_parent_gets_its_mode_from_the_other_tree_or_else_the_default():
    tree = TreeBuilder(folder(a=FILE), like=folder(a=folder()))
    tree.put("a/b/c", FILE)
    assert (tree.at("a").mode, tree.at("a/b").mode) == (PRIVATE, NEW_FOLDER)


def test_nothing_is_put_into_a_gap_and_a_removal_makes_no_folder():
    top = folder(gap=Leaf.gap(SkipReason.HIDDEN))
    assert put_entries(top, {"gap/a/b": FILE, "missing/a": None}) is top


def test_replacing_puts_the_outer_paths_first_and_makes_no_folder():
    top = replace_entries(folder(), {"a/b": FILE, "a": folder(), "missing/b": FILE})
    assert paths(top) == ["a", "a/b"]


def test_pruning_stops_at_the_first_folder_that_is_not_implied():
    tree = TreeBuilder(folder(kept=folder(a=folder(b=folder()))))
    tree.prune_empty_parents("kept/a/b/gone", lambda path: path != "kept")
    assert paths(tree.top) == ["kept"]


def test_pruning_brings_back_the_file_that_a_folder_had_replaced():
    tree = TreeBuilder(folder(a=folder(b=folder())))
    tree.prune_empty_parents("a/b/gone", lambda _: True, {"a": FILE}.get)
    assert entry_at(tree.top, "a") == FILE
