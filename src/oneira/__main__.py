"""The `oneira` command."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] and "--help" not in sys.argv:
        # A hook starts on every prompt, and cannot wait for the command line's libraries.
        from oneira.hosts import hook

        return hook.main(sys.argv[2:])
    from oneira.cli import run

    return run()


if __name__ == "__main__":
    main()
