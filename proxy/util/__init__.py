"""Small helpers that know nothing of the gate: errors, paths, units and bounded reads."""
