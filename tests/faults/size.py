"""WRITEGATE_FULL=1 runs the tests at their full size, which is too slow for CI."""

import os

FULL = bool(os.environ.get("WRITEGATE_FULL"))
