"""Copy an agent's login and history between the sandbox and the real home folder."""
