"""Turn an intent into a plan of exact steps, without writing anything."""
