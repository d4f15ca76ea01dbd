"""Running a command where it cannot write to the person's files."""
