/* The commonest pairs of the format `pairs`, byte for byte as ../pairs.py writes them. */
#include "fast_paths.h"

#include <math.h>

#define MAX_DEPTH 8
#define MAX_HEAD_BYTES 9
#define MOST_BYTES (1 << 20) /* Python checks the size of a larger pair */
#define TUPLE_EXTENSION 1

static void put_head(Buffer *out, uint8_t tag, uint64_t number, int bytes) {
    put_byte(out, tag);
    put_big_endian(out, number, bytes);
}

/* `tag` is for a size of one byte. The next two tags are for two bytes and for four. */
static void put_size(Buffer *out, uint8_t tag, size_t size) {
    int step = (size > UINT8_MAX) + (size > UINT16_MAX);
    put_head(out, (uint8_t)(tag + step), size, 1 << step);
}

static void put_count(Buffer *out, uint8_t short_tag, uint8_t tag, size_t count) {
    if (count < 16) put_byte(out, (uint8_t)(short_tag | count));
    else put_head(out, (uint8_t)(tag + (count > UINT16_MAX)), count, count > UINT16_MAX ? 4 : 2);
}

static int put_integer(Buffer *out, PyObject *value) {
    int overflow;
    int64_t n = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow || n == INT64_MIN) return RARE;
    int step = n < 0 ? (n < INT8_MIN) + (n < INT16_MIN) + (n < INT32_MIN)
                     : (n > UINT8_MAX) + (n > UINT16_MAX) + (n > UINT32_MAX);
    if (-32 <= n && n < 128) put_byte(out, (uint8_t)n);
    else put_head(out, (uint8_t)((n < 0 ? 0xD0 : 0xCC) + step), (uint64_t)n, 1 << step);
    return 0;
}

static int put_text(Buffer *out, PyObject *text) {
    Py_ssize_t size = utf8_size(text);
    if (size > MOST_BYTES) return RARE;
    if (size < 0 || reserve(out, MAX_HEAD_BYTES + size) < 0) return -1;
    if (size < 32) put_byte(out, (uint8_t)(0xA0 | size));
    else put_size(out, 0xD9, size);
    put_utf8(out, text, size);
    bool may_hold_surrogates = !PyUnicode_IS_ASCII(text) && memchr(out->data + out->size - size, 0xED, size);
    return may_hold_surrogates ? RARE : 0;
}

static int put_packed(Buffer *out, PyObject *value, bool is_plain, int depth);

static int put_array(Buffer *out, PyObject *items, bool is_plain, int depth) {
    int status = 0;
    put_count(out, 0x90, 0xDC, PySequence_Fast_GET_SIZE(items));
    for (Py_ssize_t i = 0; !status && i < PySequence_Fast_GET_SIZE(items); i++)
        status = put_packed(out, PySequence_Fast_GET_ITEM(items, i), is_plain, depth + 1);
    return status;
}

/* The extension's head depends on the size of its array, so the array is moved up behind it. */
static int put_tuple(Buffer *out, PyObject *tuple, int depth) {
    size_t start = out->size;
    int status = put_array(out, tuple, false, depth);
    if (status) return status;
    if (reserve(out, MAX_HEAD_BYTES) < 0) return -1;
    size_t size = out->size - start;
    Buffer head = {(uint8_t[MAX_HEAD_BYTES]){0}, 0, MAX_HEAD_BYTES};
    if (size <= 16 && !(size & (size - 1))) put_byte(&head, (uint8_t)(0xD4 + __builtin_ctzll(size)));
    else put_size(&head, 0xC7, size);
    put_byte(&head, TUPLE_EXTENSION);
    memmove(out->data + start + head.size, out->data + start, size);
    memcpy(out->data + start, head.data, head.size);
    out->size += head.size;
    return 0;
}

static int put_map(Buffer *out, PyObject *dict, bool is_plain, int depth) {
    if (is_plain) put_count(out, 0x80, 0xDE, PyDict_GET_SIZE(dict));
    else put_head(out, 0xDF, PyDict_GET_SIZE(dict), 4);
    PyObject *name, *item;
    int status = 0;
    for (Py_ssize_t position = 0; !status && PyDict_Next(dict, &position, &name, &item);) {
        status = put_packed(out, name, is_plain, depth + 1);
        if (!status) status = put_packed(out, item, is_plain, depth + 1);
    }
    return status;
}

static int put_packed(Buffer *out, PyObject *value, bool is_plain, int depth) {
    if (depth > MAX_DEPTH || out->size > 2 * MOST_BYTES) return RARE;
    if (reserve(out, MAX_HEAD_BYTES) < 0) return -1;
    PyTypeObject *type = Py_TYPE(value);
    if (type == &PyUnicode_Type) return put_text(out, value);
    if (type == &PyLong_Type) return put_integer(out, value);
    if (type == &PyTuple_Type) return put_tuple(out, value, depth);
    if (type == &PyList_Type) return put_array(out, value, is_plain, depth);
    if (type == &PyDict_Type) return put_map(out, value, is_plain, depth);
    if (type == &PyFloat_Type) {
        uint64_t bits;
        memcpy(&bits, &(double){PyFloat_AS_DOUBLE(value)}, 8);
        put_head(out, 0xCB, bits, 8);
    } else if (value == Py_None || type == &PyBool_Type) {
        put_byte(out, value == Py_None ? 0xC0 : value == Py_True ? 0xC3 : 0xC2);
    } else if (type == &PyBytes_Type && PyBytes_GET_SIZE(value) <= MOST_BYTES) {
        if (reserve(out, MAX_HEAD_BYTES + PyBytes_GET_SIZE(value)) < 0) return -1;
        put_size(out, 0xC4, PyBytes_GET_SIZE(value));
        put_span(out, span_of_bytes(value));
    } else {
        return RARE;
    }
    return 0;
}

static bool is_plain_value(PyObject *value, int depth) {
    PyTypeObject *type = Py_TYPE(value);
    if (type == &PyUnicode_Type || type == &PyBool_Type || value == Py_None) return true;
    if (type == &PyFloat_Type) return isfinite(PyFloat_AS_DOUBLE(value));
    if (type == &PyLong_Type) {
        int overflow;
        PyLong_AsLongLongAndOverflow(value, &overflow);
        return !overflow;
    }
    if (depth == MAX_DEPTH) return false;
    if (type == &PyList_Type) {
        for (Py_ssize_t i = 0; i < PyList_GET_SIZE(value); i++)
            if (!is_plain_value(PyList_GET_ITEM(value, i), depth + 1)) return false;
        return true;
    }
    if (type != &PyDict_Type) return false;
    PyObject *name, *item;
    for (Py_ssize_t position = 0; PyDict_Next(value, &position, &name, &item);)
        if (!PyUnicode_CheckExact(name) || !is_plain_value(item, depth + 1)) return false;
    return true;
}

PyObject *is_plain(PyObject *module, PyObject *value) {
    return PyBool_FromLong(is_plain_value(value, 0));
}

int put_packed_pair(Buffer *out, PyObject *key, PyObject *value) {
    bool is_plain = is_plain_value(key, 0) && is_plain_value(value, 0);
    int status = put_packed(out, key, is_plain, 0);
    return status ? status : put_packed(out, value, is_plain, 0);
}
