"""Working on the text of one file: encodings, diffs, merges and edits."""
