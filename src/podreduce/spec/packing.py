"""Columns of numbers as one short string, so that thousands of rows fit in a status."""

import base64
import zlib
from typing import Any

import msgspec


def pack(columns: object) -> str:
    """Base64 of zlib of JSON."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(columns))).decode()


def unpack(packed: str, columns: Any) -> Any:
    """The reverse of `pack`. `columns` is the type that the result must have."""
    try:
        return msgspec.json.decode(zlib.decompress(base64.b64decode(packed)), type=columns)
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"damaged: {error}") from None
