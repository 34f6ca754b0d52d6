"""`oneira memory`."""
