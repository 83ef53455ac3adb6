/* Encodes and decodes values. Until it falls back on pickle, encoding runs no Python code. */
#include "codec.h"

#include <math.h>

#define MAX_DEPTH 8
#define MAX_MUTABLES 32
#define CACHED_NAMES 256
#define LONGEST_CACHED_NAME 32

typedef struct {
    int count;
    PyObject *seen[MAX_MUTABLES];
} Mutables;

static PyObject *pickle_value, *unpickle_value;

int values_init(void) {
    bool is_imported = import_from(&pickle_value, "podreduce.shuffle.pair_checks", "pickled") &&
                       import_from(&unpickle_value, "pickle", "loads");
    return is_imported ? times_init() : -1;
}

void put_int_value(Buffer *out, int64_t number) {
    if (0 <= number && number < 256 - VALUE_ZERO) {
        put_byte(out, (uint8_t)(VALUE_ZERO + number));
    } else {
        put_byte(out, VALUE_INT);
        put_varint(out, (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0));
    }
}

void put_float_value(Buffer *out, double number) {
    uint64_t bits;
    memcpy(&bits, &number, 8);
    put_byte(out, VALUE_FLOAT);
    put_big_endian(out, bits, 8);
}

static int put_tagged_field(Buffer *out, uint8_t tag, Span span) {
    if (reserve(out, 1 + MAX_VARINT_BYTES + span.size) < 0) return -1;
    put_byte(out, tag);
    put_field(out, span);
    return 0;
}

/* Only pickle keeps a list that appears twice one list. */
static bool is_first_sight(Mutables *mutables, PyObject *value) {
    for (int i = 0; i < mutables->count; i++)
        if (mutables->seen[i] == value) return false;
    if (mutables->count == MAX_MUTABLES) return false;
    mutables->seen[mutables->count++] = value;
    return true;
}

static int put_common(Buffer *out, PyObject *value, Mutables *mutables, int depth);

static int put_container(Buffer *out, PyObject *value, uint8_t tag, Mutables *mutables, int depth) {
    if (depth == MAX_DEPTH || (tag != VALUE_TUPLE && !is_first_sight(mutables, value))) return RARE;
    Py_ssize_t size = tag == VALUE_DICT ? PyDict_GET_SIZE(value) : PySequence_Fast_GET_SIZE(value);
    put_byte(out, tag);
    put_varint(out, size);
    int status = 0;
    if (tag == VALUE_DICT) {
        PyObject *name, *item;
        for (Py_ssize_t position = 0; !status && PyDict_Next(value, &position, &name, &item);) {
            status = put_common(out, name, mutables, depth + 1);
            if (!status) status = put_common(out, item, mutables, depth + 1);
        }
    } else {
        for (Py_ssize_t i = 0; !status && i < size; i++)
            status = put_common(out, PySequence_Fast_GET_ITEM(value, i), mutables, depth + 1);
    }
    return status;
}

static int put_common(Buffer *out, PyObject *value, Mutables *mutables, int depth) {
    if (reserve(out, MAX_NUMBER_BYTES) < 0) return -1;
    PyTypeObject *type = Py_TYPE(value);
    if (type == &PyLong_Type) {
        int overflow;
        int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (overflow) return RARE;
        put_int_value(out, number);
    } else if (type == &PyUnicode_Type) {
        Py_ssize_t size = utf8_size(value);
        if (size < 0 || reserve(out, 1 + MAX_VARINT_BYTES + size) < 0) return -1;
        put_byte(out, VALUE_STR);
        put_varint(out, size);
        put_utf8(out, value, size);
    } else if (type == &PyFloat_Type) {
        put_float_value(out, PyFloat_AS_DOUBLE(value));
    } else if (value == Py_None || type == &PyBool_Type) {
        put_byte(out, value == Py_None ? VALUE_NONE : value == Py_True ? VALUE_TRUE : VALUE_FALSE);
    } else if (type == &PyBytes_Type) {
        return put_tagged_field(out, VALUE_BYTES, span_of_bytes(value));
    } else if (type == &PyTuple_Type) {
        return put_container(out, value, VALUE_TUPLE, mutables, depth);
    } else if (type == &PyList_Type) {
        return put_container(out, value, VALUE_LIST, mutables, depth);
    } else if (type == &PyDict_Type) {
        return put_container(out, value, VALUE_DICT, mutables, depth);
    } else {
        return put_time_value(out, value);
    }
    return 0;
}

int put_value(Buffer *out, PyObject *value) {
    size_t start = out->size;
    Mutables mutables;
    mutables.count = 0;
    int status = put_common(out, value, &mutables, 0);
    if (status != RARE) return status;
    out->size = start;
    PyObject *pickled = PyObject_CallOneArg(pickle_value, value);
    if (!pickled) return -1;
    status = put_tagged_field(out, VALUE_PICKLE, span_of_bytes(pickled));
    Py_DECREF(pickled);
    return status;
}

static PyObject *take_nested(Span *in, int depth);

static PyObject *take_sequence(Span *in, uint8_t tag, Py_ssize_t size, int depth) {
    PyObject *sequence = tag == VALUE_TUPLE ? PyTuple_New(size) : PyList_New(size);
    for (Py_ssize_t i = 0; sequence && i < size; i++) {
        PyObject *item = take_nested(in, depth + 1);
        if (item) PySequence_Fast_ITEMS(sequence)[i] = item;
        else Py_CLEAR(sequence);
    }
    return sequence;
}

/* Rows repeat their fields' names, so each is decoded and hashed only once. */
static PyObject *take_name(Span *in, int depth) {
    static PyObject *cache[CACHED_NAMES];
    size_t size = in->size > 2 && in->data[0] == VALUE_STR ? in->data[1] : 0;
    if (!size || size > LONGEST_CACHED_NAME || size > in->size - 2) return take_nested(in, depth);
    const uint8_t *text = in->data + 2;
    size_t hash = size * 61 + text[0] * 7 + text[size / 2] * 3 + text[size - 1];
    PyObject **slot = &cache[hash % CACHED_NAMES];
    if (*slot && (size_t)PyUnicode_GET_LENGTH(*slot) == size &&
        !memcmp(PyUnicode_DATA(*slot), text, size)) {
        *in = (Span){text + size, in->size - 2 - size};
        return Py_NewRef(*slot);
    }
    PyObject *name = take_nested(in, depth);
    if (name && PyUnicode_IS_ASCII(name)) Py_XSETREF(*slot, Py_NewRef(name));
    return name;
}

static PyObject *take_dict(Span *in, Py_ssize_t size, int depth) {
    /* So large a dict is no row, and its keys would only push rows' names out of the cache. */
    bool is_row = size <= CACHED_NAMES / 4;
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < size; i++) {
        PyObject *name = is_row ? take_name(in, depth + 1) : take_nested(in, depth + 1);
        PyObject *item = name ? take_nested(in, depth + 1) : NULL;
        if (!item || PyDict_SetItem(dict, name, item) < 0) Py_CLEAR(dict);
        Py_XDECREF(name);
        Py_XDECREF(item);
    }
    return dict;
}

static PyObject *take_string(Span *in, uint8_t tag) {
    Span body;
    if (take_field(in, &body) < 0) return NULL;
    if (tag == VALUE_STR) return text_from_utf8(body);
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)body.data, (Py_ssize_t)body.size);
    if (!bytes || tag == VALUE_BYTES) return bytes;
    PyObject *value = PyObject_CallOneArg(unpickle_value, bytes);
    Py_DECREF(bytes);
    if (!value && PyErr_ExceptionMatches(PyExc_StopIteration)) /* would look like the values' end */
        PyErr_SetString(PyExc_RuntimeError, "unpickling a value raised StopIteration");
    return value;
}

static PyObject *take_nested(Span *in, int depth) {
    Span head;
    uint64_t number;
    if (take_span(in, 1, &head) < 0) return NULL;
    uint8_t tag = head.data[0];
    if (tag >= VALUE_ZERO) return PyLong_FromLong(tag - VALUE_ZERO);
    switch (tag) {
    case VALUE_NONE:
        Py_RETURN_NONE;
    case VALUE_FALSE:
    case VALUE_TRUE:
        return PyBool_FromLong(tag == VALUE_TRUE);
    case VALUE_INT:
        if (take_varint(in, &number) < 0) return NULL;
        return PyLong_FromLongLong((int64_t)(number >> 1 ^ -(number & 1)));
    case VALUE_FLOAT:
        if (take_span(in, 8, &head) < 0) return NULL;
        return PyFloat_FromDouble(PyFloat_Unpack8((const char *)head.data, 0));
    case VALUE_STR:
    case VALUE_BYTES:
    case VALUE_PICKLE:
        return take_string(in, tag);
    case VALUE_DATE:
    case VALUE_NAIVE:
    case VALUE_UTC:
        return take_time_value(in, tag);
    case VALUE_TUPLE:
    case VALUE_LIST:
    case VALUE_DICT:
        if (take_varint(in, &number) < 0) return NULL;
        if (number > in->size || depth == MAX_DEPTH) break;
        if (tag == VALUE_DICT) return take_dict(in, (Py_ssize_t)number, depth);
        return take_sequence(in, tag, (Py_ssize_t)number, depth);
    }
    set_malformed();
    return NULL;
}

PyObject *take_value(Span *in) { return take_nested(in, 0); }

int take_into(Span *in, PyObject *list) {
    PyObject *value = take_value(in);
    int status = value ? PyList_Append(list, value) : -1;
    Py_XDECREF(value);
    return status;
}

int skip_value(Span *in, int depth) {
    Span head;
    uint64_t number;
    if (take_span(in, 1, &head) < 0) return -1;
    uint8_t tag = head.data[0];
    if (tag >= VALUE_ZERO || tag <= VALUE_TRUE) return 0;
    switch (tag) {
    case VALUE_INT:
        return take_varint(in, &number);
    case VALUE_FLOAT:
        return take_span(in, 8, &head);
    case VALUE_STR:
    case VALUE_BYTES:
    case VALUE_PICKLE:
        return take_field(in, &head);
    case VALUE_DATE:
    case VALUE_NAIVE:
    case VALUE_UTC:
        return take_span(in, tag == VALUE_DATE ? DATE_BYTES : DATETIME_BYTES, &head);
    case VALUE_TUPLE:
    case VALUE_LIST:
    case VALUE_DICT:
        if (take_varint(in, &number) < 0) return -1;
        if (number > in->size || depth == MAX_DEPTH) break;
        for (number *= tag == VALUE_DICT ? 2 : 1; number; number--)
            if (skip_value(in, depth + 1) < 0) return -1;
        return 0;
    }
    return malformed();
}
