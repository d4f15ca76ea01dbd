"""Create a run's workspace, a private copy of the project, and keep it in sync with the queue."""
