"""The entry point of the command."""

import gc
import os
import sys

from podreduce.client.local.launching import start_early


def main() -> None:
    if sys.argv[1:2] == ["debug"] and os.environ.get("PYTHONHASHSEED") != "0":
        # The replayed task must hash as it did, and a running interpreter cannot be reseeded.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    if sys.argv[1:2] == ["run"]:
        start_early(sys.argv)
    # What imports make lasts to the end, so searching it for garbage only slows the start.
    gc.disable()
    from podreduce import cli

    gc.freeze()
    gc.enable()
    cli.main()


if __name__ == "__main__":
    main()
