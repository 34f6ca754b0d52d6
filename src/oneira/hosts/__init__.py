"""Adapters that bring memory to other assistants. None has memory logic of its own."""
