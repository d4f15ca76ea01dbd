"""One module for each agent, with its home, config, hooks, file tools, logins and history."""
