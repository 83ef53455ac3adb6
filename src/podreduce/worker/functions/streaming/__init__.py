"""Hadoop Streaming: map, combine and reduce as programs that read and write lines."""
