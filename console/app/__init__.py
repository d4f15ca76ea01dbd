"""The console application and its main screen."""
