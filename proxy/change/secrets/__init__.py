"""Recognise credentials in variables, in file names and in text, and mask them."""
