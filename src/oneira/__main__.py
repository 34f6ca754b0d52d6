"""The `oneira` command."""


def main() -> None:
    from oneira.cli import run

    run()


if __name__ == "__main__":
    main()
