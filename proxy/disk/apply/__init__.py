"""The only code that writes to a project. A change is applied whole or not at all."""
