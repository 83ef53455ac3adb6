/* Keys and values as bytes. ../keys.py defines the format of keys, whose bytes sort as they do.
 *
 * A value is a tag of one byte and then a body. wire.h defines `varint` and `field`, and numbers of
 * a fixed size are big-endian.
 *
 *   NONE, FALSE, TRUE   no body
 *   ZERO + n            no body: the int n, from 0 to 239
 *   INT                 any other 64-bit int, as a zigzag varint
 *   FLOAT               an IEEE 754 double
 *   STR, BYTES          a field; text is UTF-8 that may hold lone surrogates
 *   TUPLE, LIST         the length as a varint, then the items
 *   DICT                the length as a varint, then keys and values in turn
 *   DATE                year:u16 month:u8 day:u8
 *   NAIVE, UTC          as DATE, then hour:u8 minute:u8 second:u8 microsecond:u32
 *   PICKLE              a field with the pickle of the whole value
 *
 * A value is pickled if it holds any other type or a subclass, is nested more than 8 deep, or holds
 * one list or dict twice, or more than 32 of them.
 */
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

#define RARE 1 /* a return value: this case is left to Python */
#define MAX_NUMBER_BYTES (1 + MAX_VARINT_BYTES)

typedef struct {
    uint64_t shape; /* the same for keys of one kind; 0 if not known */
    bool is_frozen; /* made of built-in types that cannot change */
} KeyFacts;

/* Python functions for the rare cases and for error messages. */
typedef struct {
    PyObject *encode_key, *kind_of, *iterate, *as_pair, *check_later_pass, *stale_values;
} Helpers;
extern Helpers helpers;

static inline bool import_from(PyObject **found, const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    *found = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *found != NULL;
}

/* keys.c */
int put_key(Buffer *out, PyObject *key, KeyFacts *facts);
bool key_tells_original(PyObject *key, Span encoded);
PyObject *key_from_bytes(Span encoded);

/* values.c */
int values_init(void);
int put_value(Buffer *out, PyObject *value);
void put_int_value(Buffer *out, int64_t number);
void put_float_value(Buffer *out, double number);
PyObject *take_value(Span *in);
int take_into(Span *in, PyObject *list);
int skip_value(Span *in, int depth);

/* text.c: UTF-8 that allows lone surrogates */
Py_ssize_t utf8_size(PyObject *text);
void put_utf8(Buffer *out, PyObject *text, size_t size);
PyObject *text_from_utf8(Span utf8);

/* times.c: dates, and datetimes that are naive or in UTC. `put_` gives RARE for anything else. */
int times_init(void);
int put_time_key(Buffer *out, PyObject *key);
int put_time_value(Buffer *out, PyObject *value);
PyObject *take_time_value(Span *in, uint8_t tag);
