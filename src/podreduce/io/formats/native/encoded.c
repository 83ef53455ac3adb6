/* Writes the commonest pairs of `text`, `raw` and `pairs`, and asks Python about the rest. */
#include "fast_paths.h"

#define DECIMAL_BYTES 20

static int put_bytes(Buffer *out, PyObject *bytes) {
    if (reserve(out, PyBytes_GET_SIZE(bytes)) < 0) return -1;
    put_span(out, span_of_bytes(bytes));
    return 0;
}

/* A byte 0xED may begin a lone surrogate, which Python must refuse. */
static int put_cell(Buffer *out, PyObject *text, bool may_hold_tabs) {
    Py_ssize_t size = utf8_size(text);
    if (size < 0 || reserve(out, size + 2) < 0) return -1;
    const uint8_t *cell = out->data + out->size;
    put_utf8(out, text, size);
    bool is_odd = memchr(cell, '\n', size) || memchr(cell, '\r', size) ||
                  (!may_hold_tabs && memchr(cell, '\t', size)) ||
                  (!PyUnicode_IS_ASCII(text) && memchr(cell, 0xED, size));
    return is_odd ? RARE : 0;
}

static int put_decimal(Buffer *out, PyObject *value) {
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow || number < 0) return RARE;
    if (reserve(out, DECIMAL_BYTES + 1) < 0) return -1;
    uint8_t digits[DECIMAL_BYTES], *first = digits + DECIMAL_BYTES;
    do *--first = (uint8_t)('0' + number % 10);
    while (number /= 10);
    put_span(out, (Span){first, (size_t)(digits + DECIMAL_BYTES - first)});
    return 0;
}

static int put_line(Buffer *out, PyObject *key, PyObject *value) {
    int status = PyUnicode_CheckExact(key) ? put_cell(out, key, value == Py_None)
                 : PyLong_CheckExact(key)  ? put_decimal(out, key)
                                           : RARE;
    if (!status && value != Py_None) {
        put_byte(out, '\t');
        status = PyUnicode_CheckExact(value) ? put_cell(out, value, true)
                 : PyLong_CheckExact(value)  ? put_decimal(out, value)
                                             : RARE;
    }
    if (!status) put_byte(out, '\n');
    return status;
}

static int put_raw(Buffer *out, PyObject *key, PyObject *value) {
    if (!PyBytes_CheckExact(key) || !PyBytes_CheckExact(value)) return RARE;
    return put_bytes(out, key) < 0 ? -1 : put_bytes(out, value);
}

static int put_encoded(Buffer *out, PyObject *encode, PyObject *pair) {
    PyObject *bytes = PyObject_Call(encode, pair, NULL);
    if (bytes && !PyBytes_Check(bytes)) PyErr_SetString(PyExc_TypeError, "encode must give bytes");
    int status = PyErr_Occurred() ? -1 : put_bytes(out, bytes);
    Py_XDECREF(bytes);
    return status;
}

/* Returns NULL with no exception at the end. */
static PyObject *next_pair(PyObject *pairs) {
    PyObject *pair = PyIter_Next(pairs);
    if (!pair || (PyTuple_CheckExact(pair) && PyTuple_GET_SIZE(pair) == 2)) return pair;
    Py_DECREF(pair);
    return PyErr_Format(PyExc_TypeError, "encode_pairs takes tuples of two");
}

PyObject *encode_pairs(PyObject *module, PyObject *args) {
    PyObject *pairs, *encode, *pair;
    const char *format;
    Py_ssize_t least_bytes, count = 0;
    if (!PyArg_ParseTuple(args, "OsOn", &pairs, &format, &encode, &least_bytes)) return NULL;
    if (!PyIter_Check(pairs)) return PyErr_Format(PyExc_TypeError, "encode_pairs takes an iterator");
    int (*put_pair)(Buffer *, PyObject *, PyObject *) = !strcmp(format, "text")    ? put_line
                                                        : !strcmp(format, "raw")   ? put_raw
                                                        : !strcmp(format, "pairs") ? put_packed_pair
                                                                                   : NULL;
    Buffer out = {0};
    int status = 0;
    while (!status && (Py_ssize_t)out.size < least_bytes && (pair = next_pair(pairs))) {
        PyObject *key = PyTuple_GET_ITEM(pair, 0), *value = PyTuple_GET_ITEM(pair, 1);
        size_t start = out.size;
        status = put_pair ? put_pair(&out, key, value) : RARE;
        if (status == RARE) {
            out.size = start;
            status = put_encoded(&out, encode, pair);
        }
        Py_DECREF(pair);
        count++;
    }
    PyObject *result = PyErr_Occurred() ? NULL : Py_BuildValue("nN", count, buffer_to_bytes(&out));
    buffer_free(&out);
    return result;
}
