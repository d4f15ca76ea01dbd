"""The reads, listings and searches that an agent can ask for."""
