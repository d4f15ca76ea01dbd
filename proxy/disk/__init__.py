"""Read, scan and watch the user's files. Only the `apply` package writes to them."""
