"""Key fields, chosen as for `sort`: `-k2,2nr` is the second, as a number, in reverse."""

import re
from decimal import Decimal
from typing import NamedTuple

_POSITION = r"([1-9]\d*)(?:\.(\d+))?([nr]*)"
_OPTION = re.compile(rf"\s*(?:-([nr]+)|-k\s*{_POSITION}(?:,{_POSITION})?)(?=\s|$)")
_NUMBER = re.compile(rb"-?(?:\d+(?:\.\d*)?|\.\d+)")
_INVERTED = bytes(range(255, -1, -1))


class KeyField(NamedTuple):
    """One `-k` option: which fields of a key it takes, and how they are ordered."""

    first_field: int = 1
    first_character: int = 1
    last_field: int = 0  # 0: to the end of the key
    last_character: int = 0  # 0: to the end of that field
    flags: str = ""

    def of(self, fields: list[bytes], separator: bytes) -> bytes | None:
        """None if the key does not reach that far."""
        if len(fields) < self.first_field:
            return None
        chosen = fields[self.first_field - 1 : self.last_field or None]
        if self.last_character and chosen and len(fields) >= self.last_field:
            chosen[-1] = chosen[-1][: self.last_character]
        return separator.join(chosen)[self.first_character - 1 :]

    def sort_key(self, fields: list[bytes], separator: bytes) -> object:
        """A key of the shuffle's that sorts as this field should."""
        text, reverse = self.of(fields, separator), "r" in self.flags
        if text is None:
            return () if reverse else None  # after, or before, all numbers and bytes
        if "n" in self.flags:
            found = _NUMBER.match(text)
            number = Decimal(found[0].decode() if found else 0)
            return number.copy_negate() if reverse else number
        if reverse:  # the end mark keeps "a" after "ab" once both are inverted
            return (text.replace(b"\0", b"\0\1") + b"\0\0").translate(_INVERTED)
        return text


def parse_key_fields(options: str) -> list[KeyField]:
    fields, shared_flags, rest = [], "", options.strip()
    while rest:
        if not (match := _OPTION.match(rest)):
            raise ValueError(f"takes -n, -r and -k F[.C][nr][,F[.C][nr]], not {rest.strip()!r}")
        shared, first, start, flags, last, end, more_flags = match.groups("")
        shared_flags, rest = shared_flags + shared, rest[match.end() :]
        if first:
            position = int(first), max(1, int(start or 1)), int(last or 0), int(end or 0)
            fields.append(KeyField(*position, flags + more_flags))
    if shared_flags and not fields:
        fields = [KeyField()]
    return [field._replace(flags=field.flags or shared_flags) for field in fields]
