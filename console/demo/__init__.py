"""Run `writegate demo`, which guides a new user through one task of a scripted agent."""
