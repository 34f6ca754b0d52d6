"""Passages, the index over them, and the ranker."""
