"""The sandbox on Linux, which is built with bubblewrap."""
