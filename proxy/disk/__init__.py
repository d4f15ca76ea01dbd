"""Reading, scanning and watching the person's files. Only `apply` writes to them."""
