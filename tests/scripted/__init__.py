"""A model server on loopback whose answers come from a script."""
