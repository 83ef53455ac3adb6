"""How `job.run` and `job.submit` are told where to read and write."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

# A path, or a dict of the fields that the spec has for it.
Location = str | os.PathLike[str] | Mapping[str, Any]
# One location, several, or a dict of input name to location.
Inputs = Location | Sequence[Location]
