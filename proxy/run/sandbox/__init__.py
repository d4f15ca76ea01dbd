"""The wall around a command: what it sees of the machine, and what it leaves there."""
