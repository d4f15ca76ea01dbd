"""Turn a task's approved work into commits of the person's repository, and take them off again."""
