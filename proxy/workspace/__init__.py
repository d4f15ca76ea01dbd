"""A run's private copy of the project, and keeping it in step with the queue."""
