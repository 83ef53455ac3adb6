/* The functions and types of the module `core`. ../core.pyi documents them. */
#pragma once

#include "codec.h"

extern PyTypeObject CheckedPairsType, MappedPairsType;
extern PyTypeObject TableType, DrainType, MergeType, ValuesType;

PyObject *checked_pairs(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *lifting(PyObject *module, PyObject *functions);
PyObject *mapped_pairs(PyObject *module, PyObject *args);
PyObject *pack_pairs(PyObject *module, PyObject *pairs);
PyObject *quick_sum(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *row_picker(PyObject *module, PyObject *columns);
PyObject *row_reducer(PyObject *module, PyObject *bound);
PyObject *take_columns(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *thread_stacks(PyObject *module, PyObject *current_frames);
PyObject *unpack_pairs(PyObject *module, PyObject *block);

/* See watch.py. */
extern volatile uint64_t *pulse;

/* Makes a RuntimeError of a map's StopIteration, which would look like the end of the pairs. */
void disarm_stop_iteration(void);

/* Returns an iterator over what a user's function returned. */
PyObject *iterate_result(PyObject *result, PyObject *function_name);

/* Returns that iterator's next item as a 2-tuple, or NULL with no exception at the end. */
static inline PyObject *next_pair(PyObject *iterator, PyObject *function_name) {
    PyObject *item = PyIter_Next(iterator);
    *pulse += 1;
    if (!item || (PyTuple_CheckExact(item) && PyTuple_GET_SIZE(item) == 2)) return item;
    if (PyList_CheckExact(item) && PyList_GET_SIZE(item) == 2)
        Py_SETREF(item, PyList_AsTuple(item));
    else
        Py_SETREF(item, PyObject_CallFunctionObjArgs(helpers.as_pair, item, function_name, NULL));
    return item;
}

/* Opens `Progress.cells`, whose first number counts records. It must hold `count` numbers. */
int open_cells(PyObject *cells, int count, Py_buffer *view);

static inline void count_record(Py_buffer *cells) { *(volatile uint64_t *)cells->buf += 1; }

/* Guards against re-entry: a user's function, or another thread, could call the same object. */
static inline int claim(bool *is_busy) {
    if (*is_busy) {
        PyErr_SetString(PyExc_RuntimeError, "the shuffle was called while it was already at work");
        return -1;
    }
    *is_busy = true;
    return 0;
}
