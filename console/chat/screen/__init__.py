"""Draw the chat's full-screen terminal interface."""
