/* Turns a block of pairs into the columns of their rows, laid out as Arrow wants them. */
#include "fast_paths.h"

#define MAX_COLUMNS 256
#define MIXED 0xFF /* the kind of a column that is left to Python */

typedef struct {
    Span name;
    uint8_t kind; /* the tag that its values share; VALUE_TRUE represents both booleans */
    size_t rows, nulls;
    Buffer values; /* still encoded */
} Column;

typedef struct {
    Column columns[MAX_COLUMNS];
    size_t count, rows;
} Columns;

static int pad(Column *column, size_t rows) {
    if (reserve(&column->values, rows - column->rows) < 0) return -1;
    for (; column->rows < rows; column->rows++, column->nulls++)
        put_byte(&column->values, VALUE_NONE);
    return 0;
}

/* Rows tend to have the same fields in the same order, so `likely` is tried first. */
static Column *column_named(Columns *all, Span name, size_t likely) {
    if (likely < all->count && span_equal(all->columns[likely].name, name))
        return &all->columns[likely];
    for (size_t i = 0; i < all->count; i++)
        if (span_equal(all->columns[i].name, name)) return &all->columns[i];
    if (all->count == MAX_COLUMNS) return NULL;
    all->columns[all->count] = (Column){.name = name, .kind = VALUE_NONE};
    return &all->columns[all->count++];
}

static int take_cell(Columns *all, Span *in, Span name, size_t position) {
    Span cell = *in;
    if (skip_value(in, 0) < 0) return -1;
    cell.size -= in->size;
    Column *column = column_named(all, name, position);
    if (!column || column->rows > all->rows) return RARE; /* the second: a field named "key" */
    if (pad(column, all->rows) < 0 || reserve(&column->values, cell.size) < 0) return -1;
    put_span(&column->values, cell);
    column->rows++;
    uint8_t tag = cell.data[0];
    uint8_t kind = tag >= VALUE_ZERO ? VALUE_INT : tag == VALUE_FALSE ? VALUE_TRUE : tag;
    if (kind == VALUE_NONE) column->nulls++;
    else column->kind = column->kind == VALUE_NONE || column->kind == kind ? kind : MIXED;
    return 0;
}

/* Follows `as_row` in ../rows.py. */
static int take_row(Columns *all, Span *in) {
    static const Span key = {(const uint8_t *)"key", 3}, value = {(const uint8_t *)"value", 5};
    size_t position = in->data[0] != VALUE_NONE;
    int status = position ? take_cell(all, in, key, 0) : skip_value(in, 0);
    if (status) return status;
    if (!in->size) return malformed();
    if (in->data[0] == VALUE_PICKLE) return RARE; /* it may be a kind of dict */
    if (in->data[0] != VALUE_DICT) return take_cell(all, in, value, position);
    Span tag, name;
    uint64_t fields;
    if (take_span(in, 1, &tag) < 0 || take_varint(in, &fields) < 0) return -1;
    if (!fields) return RARE;
    for (; !status && fields; fields--) {
        if (take_span(in, 1, &tag) < 0) return -1;
        if (tag.data[0] != VALUE_STR) return RARE;
        status = take_field(in, &name) < 0 ? -1 : take_cell(all, in, name, position++);
    }
    return status;
}

static PyObject *zeros(size_t size) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size + 8);
    if (bytes) memset(PyBytes_AS_STRING(bytes), 0, size + 8);
    return bytes;
}

static void set_bit(PyObject *bytes, size_t bit) {
    ((uint8_t *)PyBytes_AS_STRING(bytes))[bit / 8] |= (uint8_t)(1 << bit % 8);
}

/* `skip_value` has checked these bytes, so taking from them cannot fail. */
static void fill(const Column *column, PyObject *validity, PyObject *slots, Buffer *text) {
    Span in = span_of_buffer(&column->values), body = {0};
    char *slot = PyBytes_AS_STRING(slots);
    for (size_t row = 0; row < column->rows; row++) {
        uint64_t number = 0;
        take_span(&in, 1, &body);
        uint8_t tag = body.data[0];
        if (tag != VALUE_NONE) set_bit(validity, row);
        if (tag == VALUE_TRUE) set_bit(slots, row);
        if (tag == VALUE_STR && !take_field(&in, &body)) put_span(text, body);
        if (tag == VALUE_FLOAT && !take_span(&in, 8, &body)) number = big_endian(body.data, 8);
        if (tag == VALUE_INT && !take_varint(&in, &number)) number = number >> 1 ^ -(number & 1);
        if (tag >= VALUE_ZERO) number = tag - VALUE_ZERO;
        if (column->kind == VALUE_STR) memcpy(slot + 4 * (row + 1), &(int32_t){text->size}, 4);
        else if (column->kind != VALUE_TRUE) memcpy(slot + 8 * row, &number, 8);
    }
}

static PyObject *as_buffers(const Column *column) {
    bool is_text = column->kind == VALUE_STR;
    size_t bits_each = column->kind == VALUE_TRUE ? 1 : is_text ? 32 : 64;
    PyObject *validity = zeros(column->rows / 8), *slots = zeros(column->rows * bits_each / 8);
    PyObject *buffers = NULL;
    Buffer text = {0};
    if (validity && slots && !reserve(&text, is_text ? column->values.size : 0)) {
        fill(column, validity, slots, &text);
        PyObject *nulls = column->nulls ? validity : Py_None;
        buffers = is_text ? Py_BuildValue("[OON]", nulls, slots, buffer_to_bytes(&text))
                          : Py_BuildValue("[OO]", nulls, slots);
    }
    Py_XDECREF(validity);
    Py_XDECREF(slots);
    buffer_free(&text);
    return buffers;
}

static PyObject *as_values(const Column *column) {
    Span in = span_of_buffer(&column->values);
    PyObject *values = PyList_New(0);
    while (values && in.size)
        if (take_into(&in, values) < 0) Py_CLEAR(values);
    return values;
}

static PyObject *finished(const Column *column) {
    const char *type = column->kind == VALUE_TRUE    ? "bool"
                       : column->kind == VALUE_INT   ? "int64"
                       : column->kind == VALUE_FLOAT ? "double"
                       : column->kind == VALUE_STR   ? "string"
                                                     : NULL;
    PyObject *content = type ? as_buffers(column) : as_values(column);
    return content ? Py_BuildValue("NzN", text_from_utf8(column->name), type, content) : NULL;
}

PyObject *columns_of(PyObject *module, PyObject *block) {
    if (!PyBytes_Check(block)) return PyErr_Format(PyExc_TypeError, "a block is bytes");
    Columns all;
    all.count = all.rows = 0;
    Span in = span_of_bytes(block);
    int status = in.size > INT32_MAX ? RARE : 0;
    for (; !status && in.size; all.rows++) status = take_row(&all, &in);
    PyObject *result = status < 0 ? NULL : status ? Py_NewRef(Py_None) : PyList_New(all.count);
    for (size_t i = 0; i < all.count; i++) {
        if (result && !status) {
            PyObject *made = pad(&all.columns[i], all.rows) < 0 ? NULL : finished(&all.columns[i]);
            if (made) PyList_SET_ITEM(result, i, made);
            else Py_CLEAR(result);
        }
        buffer_free(&all.columns[i].values);
    }
    return result;
}
