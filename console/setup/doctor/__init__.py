"""The checks that `writegate doctor` makes."""
