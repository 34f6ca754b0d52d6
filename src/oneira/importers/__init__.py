"""Bring a history in: chat exports, coding transcripts, an OpenClaw state folder, JSON Lines."""

from oneira.importers.intake import import_path
from oneira.importers.report import Report

__all__ = ["Report", "import_path"]
