"""This package has the console application and its main screen."""
