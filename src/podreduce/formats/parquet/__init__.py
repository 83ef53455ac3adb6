"""Reading and writing Parquet. pyarrow is slow to import, so functions import it."""
