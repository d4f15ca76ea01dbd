"""One module for each known agent, named after it."""
