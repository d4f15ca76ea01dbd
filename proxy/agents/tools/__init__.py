"""Predict what an agent's built-in file tools will write."""
