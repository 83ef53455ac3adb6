"""Files in and out: listing, splitting into shards, reading records and writing parts."""

from podreduce.formats.listing import list_files, root_of, would_read
from podreduce.formats.names import is_part_name, part_name
from podreduce.formats.parquet_writer import empty_part, settle_schema
from podreduce.formats.planning import plan_inputs
from podreduce.formats.reading import read_shard
from podreduce.formats.results import part_as_text, read_decompressed, read_pairs
from podreduce.formats.sampling import sample_records
from podreduce.formats.shards import Batch, InputPlan, Piece, Shard, Source
from podreduce.formats.writing import Written, write_part

__all__ = [
    "Batch",
    "InputPlan",
    "Piece",
    "Shard",
    "Source",
    "Written",
    "empty_part",
    "is_part_name",
    "list_files",
    "part_as_text",
    "part_name",
    "plan_inputs",
    "read_decompressed",
    "read_pairs",
    "read_shard",
    "root_of",
    "sample_records",
    "settle_schema",
    "would_read",
    "write_part",
]
