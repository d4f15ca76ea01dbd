"""Copy the project into a workspace, writing only what a reused workspace lacks."""
