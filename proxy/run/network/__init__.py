"""Decide which hosts a sandboxed command reaches, and ask the person about the others."""
