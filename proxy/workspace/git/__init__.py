"""Make the private git repositories of a workspace, and read them without trusting them."""
