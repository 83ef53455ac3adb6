/* The functions of the module `fast_paths`. ../fast_paths.pyi documents them.
 *
 * They share the shuffle's byte buffers and its UTF-8 routines, and columns.c reads blocks in the
 * shuffle's format for values. setup.py lists the shuffle's files that are compiled in for this.
 */
#pragma once

#include "../../../shuffle/native/codec.h"

extern PyTypeObject RefilledRowsType;

PyObject *columns_of(PyObject *module, PyObject *block);
PyObject *count_object_lines(PyObject *module, PyObject *block);
PyObject *has_only_quoted_cells(PyObject *module, PyObject *args);
PyObject *is_plain(PyObject *module, PyObject *value);
PyObject *encode_pairs(PyObject *module, PyObject *args);
PyObject *refilled_rows(PyObject *module, PyObject *args);
PyObject *split_csv(PyObject *module, PyObject *args);

/* msgpack.c */
int put_packed_pair(Buffer *out, PyObject *key, PyObject *value);
