"""This package has the general widgets and dialogs that the screens are built from."""
