"""Where this checkout is, for tests that read its docs or its source."""

from pathlib import Path

TOP = Path(__file__).parents[2]
