"""Reading a patch, finding the files that it means, and applying its hunks to them."""
