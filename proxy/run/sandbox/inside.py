"""How a Writegate process knows that it is inside a sandbox."""

PLACE = "/run/writegate"
NOTICES = f"{PLACE}/notices"
