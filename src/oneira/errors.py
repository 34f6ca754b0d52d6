"""Every error that oneira raises on purpose. Each message names its cause.

OneiraError
├── InputError      an argument or a file that cannot be accepted (also a ValueError)
│   ├── ConfigError     the settings are wrong
│   ├── NotFoundError   no such passage, file, cycle or snapshot
│   └── TooLargeError   past a stated limit
└── StoreError      the database or the disk refused
"""


class OneiraError(Exception):
    """The base of all of oneira's errors."""


class InputError(OneiraError, ValueError):
    """An argument or a file cannot be accepted."""


class ConfigError(InputError):
    """The settings are wrong."""


class NotFoundError(InputError):
    """Nothing has that id or name."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class StoreError(OneiraError):
    """The database or the disk refused."""
