"""The core in Python. It defines the byte format; the compiled core asks it about rare cases."""

from podreduce.shuffle.pure.keys import encode_key
from podreduce.shuffle.pure.merge import Merge
from podreduce.shuffle.pure.table import Table
from podreduce.shuffle.pure.yielded import checked_pairs, pack_pairs, unpack_pairs

__all__ = ["Merge", "Table", "checked_pairs", "encode_key", "pack_pairs", "unpack_pairs"]
