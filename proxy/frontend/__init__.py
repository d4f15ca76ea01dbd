"""Give the console, the chat and the commands the queries and actions they need of the store.

A front end never opens a table. It calls these functions, or those that decide, undo and restore.
"""
