"""Public test files that are kept outside the project."""

from pathlib import Path

import pytest

_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared_data(name: str) -> Path:
    """A file or folder of `../shared/data`. Skips the test if it is not there."""
    path = _FOLDER / name
    if not path.exists():
        pytest.skip(f"../shared/data/{name} is absent")
    return path
