"""Settings: their shape, the file that holds them, and edits to that file."""

from oneira.config.file import SettingsFile
from oneira.config.schema import DreamingConfig, Provider, RecallConfig, Settings, expand, merge

__all__ = [
    "DreamingConfig",
    "Provider",
    "RecallConfig",
    "Settings",
    "SettingsFile",
    "expand",
    "merge",
]
