"""What the master remembers of each troubled task, packed so that thousands fit in a status."""

import base64
import zlib
from itertools import accumulate, pairwise
from typing import Annotated, Any, NamedTuple

import msgspec
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema


class Setback(NamedTuple):
    """Of an unfinished task whose attempt ended without success."""

    attempt: int = 0  # the next attempt's number; failures of lower numbers have been recorded
    spent: int = 0  # failures that count against `maxAttempts`
    after: float = 0  # the end of its back-off, in seconds since 1970
    memory: int = 0  # bytes for the next attempt, once one was killed for memory


_Columns = tuple[list[int], list[int], list[int], list[float], list[int]]


def _pack(setbacks: dict[int, Setback]) -> str:
    """Base64 of zlib of JSON columns: the steps from index to index, then each field."""
    if not setbacks:
        return ""
    indexes = sorted(setbacks)
    steps = [index - previous for previous, index in pairwise([0, *indexes])]
    columns = [steps, *zip(*(setbacks[index] for index in indexes), strict=True)]
    return base64.b64encode(zlib.compress(msgspec.json.encode(columns))).decode()


def _unpack(packed: Any) -> dict[int, Setback]:
    if not isinstance(packed, str):
        return dict(packed)
    if not packed:
        return {}
    try:
        text = zlib.decompress(base64.b64decode(packed))
        steps, *fields = msgspec.json.decode(text, type=_Columns)
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(f"damaged: {error}") from None
    return dict(zip(accumulate(steps), map(Setback._make, zip(*fields, strict=True)), strict=True))


Setbacks = Annotated[
    dict[int, Setback],
    PlainValidator(_unpack),
    PlainSerializer(_pack),
    WithJsonSchema({"type": "string"}),
]
