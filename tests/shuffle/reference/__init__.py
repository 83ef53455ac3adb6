"""The shuffle's C core, written again in plain Python. Tests compare the two, byte for byte.

`podreduce/shuffle/core.pyi` documents the interface.
"""

from podreduce.shuffle.keys import encode_key
from tests.shuffle.reference.merge import Merge
from tests.shuffle.reference.table import Table
from tests.shuffle.reference.yielded import checked_pairs, pack_pairs, unpack_pairs

__all__ = ["Merge", "Table", "checked_pairs", "encode_key", "pack_pairs", "unpack_pairs"]
