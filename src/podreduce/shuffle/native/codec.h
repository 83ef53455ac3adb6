/* Keys and values as bytes. The formats are those of pure/keys.py and pure/values.py. */
#pragma once

#include "wire.h"

enum {
    KEY_END, KEY_NONE, KEY_NEGATIVE, KEY_POSITIVE, KEY_STR, KEY_BYTES, KEY_DATE, KEY_NAIVE,
    KEY_AWARE, KEY_TUPLE,
};

enum {
    VALUE_NONE, VALUE_FALSE, VALUE_TRUE, VALUE_INT, VALUE_FLOAT, VALUE_STR, VALUE_BYTES,
    VALUE_TUPLE, VALUE_LIST, VALUE_DICT, VALUE_PICKLE, VALUE_DATE, VALUE_NAIVE, VALUE_UTC,
    VALUE_ZERO = 16,
};

#define DATE_BYTES 4
#define DATETIME_BYTES 11

#define RARE 1 /* a result: this is left to Python */
#define MAX_NUMBER_BYTES (1 + MAX_VARINT_BYTES)

typedef struct {
    uint64_t shape; /* the same for keys of one kind; 0 if not known */
    bool is_frozen; /* made of built-in types that cannot change */
} KeyFacts;

/* Python functions for the rare cases and for error messages. */
typedef struct {
    PyObject *encode_key, *kind_of, *pickled, *loads, *iterate, *as_pair, *check_later_pass, *stale_values;
} Helpers;
extern Helpers helpers;

/* keys.c */
int put_key(Buffer *out, PyObject *key, KeyFacts *facts);
bool key_tells_original(PyObject *key, Span encoded);
PyObject *key_from_bytes(Span encoded);

/* values.c */
int put_value(Buffer *out, PyObject *value);
void put_int_value(Buffer *out, int64_t number);
void put_float_value(Buffer *out, double number);
PyObject *take_value(Span *in);
int take_into(Span *in, PyObject *list);
int skip_value(Span *in, int depth);
bool is_plain_value(PyObject *value, int depth);

/* text.c: UTF-8 that lets lone surrogates pass */
Py_ssize_t utf8_size(PyObject *text);
void put_utf8(Buffer *out, PyObject *text, size_t size);
PyObject *text_from_utf8(Span utf8);

/* times.c: dates, and datetimes that are naive or in UTC. `put_` gives RARE for anything else. */
int times_init(void);
int put_time_key(Buffer *out, PyObject *key);
int put_time_value(Buffer *out, PyObject *value);
PyObject *take_time_value(Span *in, uint8_t tag);
