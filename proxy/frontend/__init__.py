"""The questions and actions that the console, the chat and the commands need of the store.

A front end never opens a table. It calls these functions, or those that decide, undo and restore.
"""
