/* Parses blocks of CSV in which every line is one well-formed row. Python parses the others. */
#include "fast_paths.h"

static bool ends_a_cell(const uint8_t *at, const uint8_t *end, uint8_t delimiter) {
    return at == end || *at == delimiter || *at == '\n' || *at == '\r';
}

/* Cells are short, so a call of memchr would cost more than it saves. */
static inline const uint8_t *find_either(const uint8_t *at, const uint8_t *end, uint8_t a, uint8_t b) {
    const uint64_t ones = 0x0101010101010101, highs = ones << 7;
    for (; PY_LITTLE_ENDIAN && end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        uint64_t x = word ^ ones * a, y = word ^ ones * b;
        uint64_t found = (((x - ones) & ~x) | ((y - ones) & ~y)) & highs;
        if (found) return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != a && *at != b) at++;
    return at;
}

/* The quote that closes the cell whose text begins at `at`. NULL if `stop` or the end comes first. */
static const uint8_t *closing_quote(const uint8_t *at, const uint8_t *end, uint8_t stop,
                                    bool *has_quotes) {
    while ((at = find_either(at, end, '"', stop)) < end && *at == '"') {
        if (at + 1 == end || at[1] != '"') return at;
        *has_quotes = true;
        at += 2;
    }
    return NULL;
}

PyObject *has_only_quoted_cells(PyObject *module, PyObject *args) {
    PyObject *block;
    char delimiter;
    if (!PyArg_ParseTuple(args, "Sc", &block, &delimiter)) return NULL;
    const uint8_t *start = span_of_bytes(block).data, *end = start + PyBytes_GET_SIZE(block);
    bool has_quotes;
    for (const uint8_t *at = start; (at = find_either(at, end, '"', '"')) < end;) {
        if (at > start && !ends_a_cell(at - 1, end, delimiter)) Py_RETURN_FALSE;
        at = closing_quote(at + 1, end, '"', &has_quotes);
        if (!at || !ends_a_cell(++at, end, delimiter)) Py_RETURN_FALSE;
    }
    Py_RETURN_TRUE;
}

/* False also for some characters that are no spaces, but begin as one does in UTF-8. */
static bool begins_with_no_space(Span cell) {
    if (!cell.size || cell.data[0] < 0xC3) return cell.size && cell.data[0] > ' ' && cell.data[0] < 0x7F;
    unsigned start = cell.size < 2 ? 0 : cell.data[0] << 8 | cell.data[1];
    return start != 0xE19A && start != 0xE280 && start != 0xE281 && start != 0xE380;
}

static PyObject *without_doubled_quotes(Span cell) {
    Buffer plain = {0};
    if (reserve(&plain, cell.size) < 0) return NULL;
    for (size_t i = 0; i < cell.size; i += 1 + (cell.data[i] == '"')) put_byte(&plain, cell.data[i]);
    PyObject *text = text_from_utf8(span_of_buffer(&plain));
    buffer_free(&plain);
    return text;
}

typedef struct {
    const uint8_t *at, *end;
    uint8_t delimiter;
    int is_quoting;
} Scanner;

/* Stops at the delimiter, at the line's LF or at the end. Each CR is known to come before an LF. */
static int take_cell(Scanner *in, Span *cell, bool *has_quotes) {
    const uint8_t *start = in->at, *stop;
    if (in->is_quoting && start < in->end && *start == '"') {
        if (!(stop = closing_quote(++start, in->end, '\n', has_quotes))) return RARE;
        in->at = stop + 1;
        if (!ends_a_cell(in->at, in->end, in->delimiter)) return RARE;
        in->at += in->at < in->end && *in->at == '\r';
    } else {
        in->at = stop = find_either(start, in->end, in->delimiter, '\n');
        stop -= stop > start && stop[-1] == '\r';
    }
    *cell = (Span){start, (size_t)(stop - start)};
    return 0;
}

static int take_row(Scanner *in, PyObject *columns) {
    Py_ssize_t width = PyTuple_GET_SIZE(columns);
    bool is_blank = true;
    for (Py_ssize_t position = 0; position < width; position++) {
        Span cell;
        bool has_quotes = false;
        if (take_cell(in, &cell, &has_quotes)) return RARE;
        bool ends_row = in->at == in->end || *in->at == '\n';
        if (ends_row != (position == width - 1)) return RARE;
        in->at += in->at < in->end;
        is_blank = is_blank && !begins_with_no_space(cell);
        PyObject *column = PyTuple_GET_ITEM(columns, position);
        if (column == Py_None) continue;
        PyObject *text = has_quotes ? without_doubled_quotes(cell) : text_from_utf8(cell);
        int status = text ? PyList_Append(column, text) : -1;
        Py_XDECREF(text);
        if (status < 0) return -1;
    }
    return is_blank ? RARE : 0;
}

static bool has_a_lone_return(const uint8_t *at, const uint8_t *end) {
    while ((at = memchr(at, '\r', (size_t)(end - at))))
        if (++at == end || *at != '\n') return true;
    return false;
}

PyObject *split_csv(PyObject *module, PyObject *args) {
    PyObject *block, *columns;
    Scanner in;
    if (!PyArg_ParseTuple(args, "ScpO!", &block, &in.delimiter, &in.is_quoting, &PyTuple_Type, &columns))
        return NULL;
    in.at = span_of_bytes(block).data;
    in.end = in.at + PyBytes_GET_SIZE(block);
    int status = has_a_lone_return(in.at, in.end) ? RARE : 0;
    Py_ssize_t rows = 0;
    for (; !status && in.at < in.end; rows++) status = take_row(&in, columns);
    return status < 0 ? NULL : PyLong_FromSsize_t(status ? 0 : rows);
}
