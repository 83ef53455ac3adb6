# The compiled core, built from native/. Its interface is its twin's, and is documented there.
from podreduce.shuffle.pure import Merge as Merge
from podreduce.shuffle.pure import Table as Table
from podreduce.shuffle.pure import checked_pairs as checked_pairs
from podreduce.shuffle.pure import columns_of as columns_of
from podreduce.shuffle.pure import count_object_lines as count_object_lines
from podreduce.shuffle.pure import encode_key as encode_key
from podreduce.shuffle.pure import has_only_quoted_cells as has_only_quoted_cells
from podreduce.shuffle.pure import is_plain as is_plain
from podreduce.shuffle.pure import join_pairs as join_pairs
from podreduce.shuffle.pure import mapped_pairs as mapped_pairs
from podreduce.shuffle.pure import pack_pairs as pack_pairs
from podreduce.shuffle.pure import quick_sum as quick_sum
from podreduce.shuffle.pure import refilled_rows as refilled_rows
from podreduce.shuffle.pure import split_csv as split_csv
from podreduce.shuffle.pure import unpack_pairs as unpack_pairs
from podreduce.shuffle.watch import set_pulse as set_pulse
