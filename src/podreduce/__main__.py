"""The entry point of the command."""

import gc


def main() -> None:
    # What imports make lasts to the end, so searching it for garbage only slows the start.
    gc.disable()
    from podreduce import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
