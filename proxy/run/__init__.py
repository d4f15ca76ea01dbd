"""`writegate run`: the private copy, the sandbox around it, and the supervisor outside."""
