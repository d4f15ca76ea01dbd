"""A sandboxed command's own network: the proxy that leads out, and the ports that are bridged."""
