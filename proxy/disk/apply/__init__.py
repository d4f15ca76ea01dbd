"""Write approved changes to a project, each completely or not at all. No other code does so."""
