"""The entry point of the command."""

import gc
import os
import sys
from contextlib import nullcontext


def main() -> None:
    if sys.platform == "win32":
        sys.exit("podreduce needs Linux or macOS. On Windows, install and run it in WSL.")
    from podreduce.client.local.launching import starting_early

    if sys.argv[1:2] == ["debug"] and os.environ.get("PYTHONHASHSEED") != "0":
        # The replayed task must hash as it did, and a running interpreter cannot be reseeded.
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})
    with starting_early(" ".join(sys.argv)) if sys.argv[1:2] == ["run"] else nullcontext():
        # What imports make lasts to the end, so searching it for garbage only slows the start.
        gc.disable()
        from podreduce import cli

        app = cli.app_for(sys.argv[1:])
        gc.freeze()
        gc.enable()
        cli.main(app)


if __name__ == "__main__":
    main()
