"""From Arrow arrays to Python values, the same whether or not pandas is installed."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import cache
from typing import Any, Self
from zoneinfo import ZoneInfo

from podreduce.io.formats.arrow.schemas import conformed

_EPOCH = datetime(1970, 1, 1)

Fix = Callable[[Any], Any]


class MapValue(dict[Any, Any]):
    """The value of a Parquet map. It is written back as a map, where a plain dict is a struct."""


class NanoDatetime(datetime):
    """A time that is finer than a microsecond. Arithmetic and comparison drop `nanosecond`."""

    nanosecond = 0

    @classmethod
    def of(cls, moment: datetime, nanosecond: int) -> Self:
        made = cls(*moment.timetuple()[:6], moment.microsecond, moment.tzinfo, fold=moment.fold)
        made.nanosecond = nanosecond
        return made

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return self.of, (datetime.combine(self.date(), self.timetz()), self.nanosecond)

    def isoformat(self, sep: str = "T", timespec: str = "auto") -> str:
        if timespec != "auto":
            return super().isoformat(sep, timespec)
        text = super().isoformat(sep, "microseconds")
        return f"{text[:26]}{self.nanosecond:03}{text[26:]}"


def to_values(array: Any) -> list[Any]:
    import pyarrow as pa

    # Through strings, decimals take less than half the time of pyarrow's own conversion.
    plain, fix = (pa.string(), Decimal) if pa.types.is_decimal(array.type) else _plain(array.type)
    if plain != array.type:
        array = conformed(array.combine_chunks() if hasattr(array, "chunks") else array, plain)
    values: list[Any] = array.to_pylist()
    return [None if value is None else fix(value) for value in values] if fix else values


def to_columns(table: Any) -> dict[str, list[Any]]:
    columns = {}
    for name, array in zip(table.schema.names, table.columns, strict=True):
        try:
            columns[name] = to_values(array)
        except (ValueError, OverflowError, KeyError) as error:
            raise ValueError(f"the column {name!r} does not fit Python's types: {error}") from None
    return columns


def to_rows(table: Any) -> list[dict[str, Any]]:
    return rows_of(to_columns(table), len(table))


def rows_of(columns: Mapping[str, Iterable[Any]], count: int) -> list[dict[str, Any]]:
    if not columns:
        return [{} for _ in range(count)]
    rows: list[dict[str, Any]] = _row_maker(len(columns))(*columns, *columns.values())
    return rows


@cache
def _row_maker(width: int) -> Callable[..., Any]:
    """Compiles a function that makes rows with a dict display, twice as fast as `dict(zip(...))`.

    Column names are passed as arguments, so no user's text goes into the source.
    """
    names, columns, values = ([f"{letter}{n}" for n in range(width)] for letter in "ncv")
    row = ",".join(f"{name}:{value}" for name, value in zip(names, values, strict=True))
    loop = f"for {','.join(values)}, in zip({','.join(columns)})"
    maker: Callable[..., Any] = eval(f"lambda {','.join(names + columns)}: [{{{row}}} {loop}]")
    return maker


def _plain(kind: Any) -> tuple[Any, Fix | None]:
    """Returns a type that pyarrow always converts in one way, and a fix for its values."""
    import pyarrow as pa

    if pa.types.is_timestamp(kind):
        return _plain_timestamp(kind)
    if pa.types.is_time64(kind) or (pa.types.is_duration(kind) and kind.unit == "ns"):
        return (pa.time64 if pa.types.is_time64(kind) else pa.duration)("us"), None
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_struct(kind):
        parts = {field.name: _plain(field.type) for field in kind}
        plain = pa.struct(field.with_type(parts[field.name][0]) for field in kind)
        fixes = {name: _nullable(fix) for name, (_, fix) in parts.items() if fix}
        return plain, (
            lambda row: row | {n: f(row[n]) for n, f in fixes.items()}
        ) if fixes else None
    if pa.types.is_map(kind):
        (keys, fix_key), (items, fix_item) = _plain(kind.key_type), _plain(kind.item_type)
        plain = pa.map_(kind.key_field.with_type(keys), kind.item_field.with_type(items))
        key, item = _nullable(fix_key), _nullable(fix_item)
        return plain, lambda pairs: _as_map([(key(k), item(v)) for k, v in pairs])
    if hasattr(kind, "value_field"):
        items, fix = _plain(kind.value_type)
        plain = kind if items == kind.value_type else pa.large_list(items)
        item = _nullable(fix)
        return plain, (lambda values: list(map(item, values))) if fix else None
    return kind, None


def _plain_timestamp(kind: Any) -> tuple[Any, Fix | None]:
    import pyarrow as pa

    zone = _zone(kind.tz) if kind.tz else None

    def in_zone(moment: datetime) -> datetime:
        return moment.replace(tzinfo=UTC).astimezone(zone) if zone else moment

    def from_nanoseconds(count: int) -> datetime:
        microseconds, rest = divmod(count, 1000)
        moment = in_zone(_EPOCH + timedelta(0, 0, microseconds))
        return NanoDatetime.of(moment, rest) if rest else moment

    if kind.unit == "ns":
        return pa.int64(), from_nanoseconds
    return pa.timestamp(kind.unit), in_zone if zone else None


def _zone(name: str) -> tzinfo | None:
    if name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def _nullable(fix: Fix | None) -> Fix:
    return lambda value: fix(value) if fix and value is not None else value


def _as_map(pairs: list[tuple[Any, Any]]) -> Any:
    if pairs and isinstance(pairs[0][0], dict | list):  # such keys cannot be a dict's
        return pairs
    if len(made := MapValue(pairs)) < len(pairs):
        raise ValueError("a map holds one key twice")
    return made
