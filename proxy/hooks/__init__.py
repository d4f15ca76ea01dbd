"""Handle a client's hooks: hold its built-in file tools, and record its shell commands."""
