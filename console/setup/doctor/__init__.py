"""Run the checks of `writegate doctor` on clients, servers, hooks and the sandbox."""
