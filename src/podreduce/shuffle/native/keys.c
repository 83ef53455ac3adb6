/* Encodes common keys. No Python code runs meanwhile, so borrowed references are safe. */
#include "codec.h"

#include <math.h>

#define MAX_DEPTH 32
#define NUMBER_BYTES 11
#define FLOAT_PRECISION 53

static void note_kind(KeyFacts *facts, uint8_t tag) { facts->shape = facts->shape * 31 + tag + 1; }

/* Ends the string that began at `start`, first turning each zero byte in it into 00 FF. */
static int end_string(Buffer *out, size_t start) {
    if (memchr(out->data + start, 0, out->size - start)) {
        size_t zeros = 0;
        for (size_t i = start; i < out->size; i++) zeros += !out->data[i];
        if (reserve(out, zeros + 1) < 0) return -1;
        uint8_t *from = out->data + out->size, *to = from + zeros;
        out->size += zeros;
        while (from < to) {
            if (!*--from) *--to = 0xFF;
            *--to = *from;
        }
    }
    put_byte(out, KEY_END);
    return 0;
}

static int put_text(Buffer *out, PyObject *text) {
    Py_ssize_t size = utf8_size(text);
    if (size < 0 || reserve(out, size + 2) < 0) return -1;
    put_byte(out, KEY_STR);
    put_utf8(out, text, size);
    return end_string(out, out->size - size);
}

static int put_bytes(Buffer *out, Span bytes) {
    if (reserve(out, bytes.size + 2) < 0) return -1;
    put_byte(out, KEY_BYTES);
    put_span(out, bytes);
    return end_string(out, out->size - bytes.size);
}

static int put_number(Buffer *out, bool is_negative, double floor, uint64_t units) {
    if (reserve(out, NUMBER_BYTES) < 0) return -1;
    uint64_t bits, invert = is_negative ? UINT64_MAX : 0;
    memcpy(&bits, &floor, 8);
    put_byte(out, is_negative ? KEY_NEGATIVE : KEY_POSITIVE);
    put_big_endian(out, bits ^ invert, 8);
    put_big_endian(out, 2 * units ^ invert, 2);
    return 0;
}

static int put_int(Buffer *out, PyObject *key) {
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(key, &overflow);
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    if (overflow) {
        magnitude = PyLong_AsUnsignedLongLong(key);
        if (PyErr_Occurred()) {
            PyErr_Clear();
            return RARE;
        }
    }
    uint64_t excess = magnitude >> FLOAT_PRECISION;
    uint64_t units = excess ? magnitude & UINT64_MAX >> __builtin_clzll(excess) : 0;
    return put_number(out, !overflow && number < 0, (double)(magnitude - units), units);
}

static int put_tag(Buffer *out, uint8_t tag) {
    if (reserve(out, 1) < 0) return -1;
    put_byte(out, tag);
    return 0;
}

static int put_common(Buffer *out, PyObject *key, KeyFacts *facts, int depth);

static int put_tuple(Buffer *out, PyObject *key, KeyFacts *facts, int depth) {
    if (depth == MAX_DEPTH) return RARE;
    note_kind(facts, KEY_TUPLE);
    int status = put_tag(out, KEY_TUPLE);
    for (Py_ssize_t i = 0; !status && i < PySequence_Fast_GET_SIZE(key); i++)
        status = put_common(out, PySequence_Fast_GET_ITEM(key, i), facts, depth + 1);
    note_kind(facts, KEY_END);
    return status ? status : put_tag(out, KEY_END);
}

static int put_common(Buffer *out, PyObject *key, KeyFacts *facts, int depth) {
    if (PyUnicode_Check(key)) {
        facts->is_frozen &= PyUnicode_CheckExact(key);
        note_kind(facts, KEY_STR);
        return put_text(out, key);
    }
    if (PyLong_Check(key)) {
        facts->is_frozen &= PyLong_CheckExact(key) || PyBool_Check(key);
        note_kind(facts, KEY_POSITIVE);
        return put_int(out, key);
    }
    if (PyBytes_Check(key)) {
        facts->is_frozen &= PyBytes_CheckExact(key);
        note_kind(facts, KEY_BYTES);
        return put_bytes(out, span_of_bytes(key));
    }
    if (PyTuple_Check(key) || PyList_Check(key)) {
        facts->is_frozen &= PyTuple_CheckExact(key);
        return put_tuple(out, key, facts, depth);
    }
    if (key == Py_None) {
        note_kind(facts, KEY_NONE);
        return put_tag(out, KEY_NONE);
    }
    if (PyFloat_Check(key)) {
        double number = PyFloat_AS_DOUBLE(key);
        facts->is_frozen &= PyFloat_CheckExact(key);
        note_kind(facts, KEY_POSITIVE);
        return isnan(number) ? RARE : put_number(out, number < 0, fabs(number), 0);
    }
    size_t start = out->size;
    int status = put_time_key(out, key);
    if (!status) note_kind(facts, out->data[start]);
    return status;
}

int put_key(Buffer *out, PyObject *key, KeyFacts *facts) {
    size_t start = out->size;
    *facts = (KeyFacts){.is_frozen = true};
    int status = put_common(out, key, facts, 0);
    if (status != RARE) return status;
    out->size = start;
    *facts = (KeyFacts){0};
    PyObject *encoded = PyObject_CallOneArg(helpers.encode_key, key);
    if (!encoded) return -1;
    status = reserve(out, PyBytes_GET_SIZE(encoded));
    if (!status) put_span(out, span_of_bytes(encoded));
    Py_DECREF(encoded);
    return status;
}

bool key_tells_original(PyObject *key, Span encoded) {
    return (PyUnicode_CheckExact(key) || PyBytes_CheckExact(key)) &&
           !memchr(encoded.data, 0, encoded.size - 1);
}

PyObject *key_from_bytes(Span encoded) {
    if (encoded.size < 2) {
        set_malformed();
        return NULL;
    }
    Span body = {encoded.data + 1, encoded.size - 2};
    if (encoded.data[0] == KEY_STR) return text_from_utf8(body);
    return PyBytes_FromStringAndSize((const char *)body.data, (Py_ssize_t)body.size);
}
