"""CSV output, written a cell at a time. Tests compare the real writer with it."""

import json
import re

from podreduce.io.formats.rows import as_json, as_row


def lines_of(pairs, formulas):
    """Returns the header's line and each row's. `formulas` is escape or keep."""
    rows = [
        {_cell(name, formulas): _cell(item, formulas) for name, item in as_row(*pair).items()}
        for pair in pairs
    ]
    header = list(dict.fromkeys(name for row in rows for name in row))
    return [_line(header), *(_line([row.get(name, "") for name in header]) for row in rows)]


def _cell(value, formulas):
    if value is None:
        return ""
    text = str.__str__(value) if isinstance(value, str) else as_json(value).decode()
    if not isinstance(value, str) and text.startswith('"'):
        text = json.loads(text)
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text, re.ASCII)
    is_formula = re.match(r"[\t\r]*[-+=@]", text) and not is_number
    return f"'{text}" if is_formula and formulas == "escape" else text


def _line(cells):
    is_blank = not "".join(cells).strip()

    def quoted(cell):
        if re.search("[,\"\n\r;|\t'\ufeff]", cell) or (is_blank and (cell or len(cells) == 1)):
            return '"' + cell.replace('"', '""') + '"'
        return cell

    return ",".join(map(quoted, cells)) + "\n"
