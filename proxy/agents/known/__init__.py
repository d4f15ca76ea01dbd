"""Hold one module per supported agent, with its config, hooks, file tools, logins and history."""
