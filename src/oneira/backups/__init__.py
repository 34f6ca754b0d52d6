"""Snapshots of a home or of one space, the same on both databases."""

from oneira.backups.snapshots import Backups, Snapshot, daily, holding

__all__ = ["Backups", "Snapshot", "daily", "holding"]
