"""WRITEGATE_FULL=1 runs these tests at their full size, which is too slow for CI."""

import os

import pytest

FULL = bool(os.environ.get("WRITEGATE_FULL"))
unhurried = pytest.mark.timeout(3600 if FULL else 180)
long_proof = [unhurried, pytest.mark.slow]
