"""A reader and a writer for each file format. Nothing here touches the store.

`readers.py` lists the input formats. A reader gets a `File`, which is one piece of an input file,
and yields batches of records. Each format that can be split also has a function `cuts`, which finds
the offsets at which a piece may begin. `writing.py` is the entry to the output formats. The inner
loops are in the C extension `fast_paths`, which is built from `native/`.
"""
