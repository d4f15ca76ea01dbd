"""Everything that a person touches."""

import proxy  # noqa: F401  It finds this package's moved modules too.
