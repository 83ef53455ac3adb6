/* The rows of `mr.agg`: picking one from a value, and sorting a key's rows into columns.
   job/aggregate_rows.py describes rows, and computes everything from the columns. */
#include "module.h"

#include <math.h>

#define MOST_ROWS 1024
#define MOST_OBJECTS 32     /* that are no numbers, since one may be a whole document */
#define LARGEST_FLOAT 1e300 /* so that no column's sum overflows */

enum { KIND_EMPTY = '-', KIND_INT = 'i', KIND_FLOAT = 'f', KIND_OTHER = 'o' };

static bool is_number(PyObject *cell) { return PyFloat_CheckExact(cell) || PyLong_CheckExact(cell); }

/* `column` is a tuple of a name, `pick` and `check`. */
static PyObject *picked_cell(PyObject *column, PyObject *value) {
    PyObject *name = PyTuple_GET_ITEM(column, 0), *check = PyTuple_GET_ITEM(column, 2), *cell = NULL;
    bool is_plain = PyDict_CheckExact(value) || PyTuple_CheckExact(value) || PyList_CheckExact(value);
    if (name == Py_None) cell = Py_NewRef(value);
    else if (is_plain && !PyCallable_Check(name) && !(cell = PyObject_GetItem(value, name)))
        PyErr_Clear(); /* `pick` has a better message */
    if (!cell) cell = PyObject_CallOneArg(PyTuple_GET_ITEM(column, 1), value);
    if (cell && cell != Py_None && check != Py_None && !is_number(cell))
        Py_SETREF(cell, PyObject_CallOneArg(check, cell));
    return cell;
}

static PyObject *pick_row(PyObject *columns, PyObject *value) {
    Py_ssize_t width = PyTuple_GET_SIZE(columns);
    if (width == 1) {
        PyObject *cell = picked_cell(PyTuple_GET_ITEM(columns, 0), value);
        if (cell && (PyTuple_CheckExact(cell) || PyList_CheckExact(cell)))
            Py_SETREF(cell, PyTuple_Pack(1, cell));
        return cell;
    }
    PyObject *row = PyTuple_New(width);
    for (Py_ssize_t i = 0; row && i < width; i++) {
        PyObject *cell = picked_cell(PyTuple_GET_ITEM(columns, i), value);
        if (cell) PyTuple_SET_ITEM(row, i, cell);
        else Py_CLEAR(row);
    }
    return row;
}

PyObject *row_picker(PyObject *module, PyObject *columns) {
    static PyMethodDef picker = {"pick_row", pick_row, METH_O, NULL};
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(columns); i++) {
        PyObject *column = PyTuple_GET_ITEM(columns, i);
        if (!PyTuple_Check(column) || PyTuple_GET_SIZE(column) != 3)
            return PyErr_Format(PyExc_TypeError, "a column is a name and two functions");
    }
    return PyCFunction_New(&picker, columns);
}

static char kind_of_cell(PyObject *cell) {
    if (!PyFloat_CheckExact(cell)) return PyLong_CheckExact(cell) ? KIND_INT : KIND_OTHER;
    double number = PyFloat_AS_DOUBLE(cell);
    bool is_minus_zero = number == 0 && signbit(number);
    return fabs(number) < LARGEST_FLOAT && !is_minus_zero ? KIND_FLOAT : KIND_OTHER;
}

/* Returns how many of the row's cells are objects other than numbers, or -1. */
static int add_row(PyObject *columns, char *kinds, PyObject *row) {
    Py_ssize_t width = PyTuple_GET_SIZE(columns) - 1;
    bool is_tuple = PyTuple_CheckExact(row);
    if (width != (is_tuple ? PyTuple_GET_SIZE(row) : 1)) return malformed();
    int objects = 0;
    for (Py_ssize_t i = 0; i < width; i++) {
        PyObject *cell = is_tuple ? PyTuple_GET_ITEM(row, i) : row;
        if (cell == Py_None) continue;
        if (PyList_Append(PyTuple_GET_ITEM(columns, i), cell) < 0) return -1;
        char kind = kind_of_cell(cell);
        kinds[i] = kinds[i] == KIND_EMPTY || kinds[i] == kind ? kind : KIND_OTHER;
        objects += !is_number(cell);
    }
    return PyList_Append(PyTuple_GET_ITEM(columns, width), row) < 0 ? -1 : objects;
}

static PyObject *empty_lists(Py_ssize_t count) {
    PyObject *lists = PyTuple_New(count);
    for (Py_ssize_t i = 0; lists && i < count; i++) {
        PyObject *list = PyList_New(0);
        if (list) PyTuple_SET_ITEM(lists, i, list);
        else Py_CLEAR(lists);
    }
    return lists;
}

/* Returns the state that ended the rows, None at the values' end, or an empty list when full. */
static PyObject *add_rows(PyObject *columns, char *kinds, PyObject *values) {
    for (int rows = 0, large = 0; rows < MOST_ROWS && large < MOST_OBJECTS; rows++) {
        PyObject *value = PyIter_Next(values);
        if (!value) return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
        if (PyList_CheckExact(value)) return value;
        int objects = add_row(columns, kinds, value);
        Py_DECREF(value);
        if (objects < 0) return NULL;
        large += objects > 0;
    }
    return PyList_New(0);
}

static PyObject *take(PyObject *values, PyObject *width_object) {
    Py_ssize_t width = PyIter_Check(values) ? PyLong_AsSsize_t(width_object) : -1;
    if (width < 0 || width > INT32_MAX)
        return PyErr_Format(PyExc_TypeError, "columns are taken from an iterator, with a width");
    /* Without contents the bytes are new, and so may be written. */
    PyObject *kinds = PyBytes_FromStringAndSize(NULL, width + 1);
    PyObject *columns = kinds ? empty_lists(width + 1) : NULL, *ending = NULL;
    if (columns) {
        memset(PyBytes_AS_STRING(kinds), KIND_EMPTY, width + 1);
        ending = add_rows(columns, PyBytes_AS_STRING(kinds), values);
    }
    PyObject *taken = ending ? PyTuple_Pack(3, columns, kinds, ending) : NULL;
    Py_XDECREF(kinds);
    Py_XDECREF(columns);
    Py_XDECREF(ending);
    return taken;
}

PyObject *take_columns(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "take_columns takes two arguments");
    return take(args[0], args[1]);
}

/* `call` is a tuple of a name, a column's position or None, and a function. */
static PyObject *called(PyObject *call, PyObject *key, PyObject *columns, PyObject *kinds) {
    if (!PyTuple_Check(call) || PyTuple_GET_SIZE(call) != 3)
        return PyErr_Format(PyExc_TypeError, "a call is a name, a column and a function");
    PyObject *position = PyTuple_GET_ITEM(call, 1), *function = PyTuple_GET_ITEM(call, 2);
    if (position == Py_None)
        return PyObject_Vectorcall(function, (PyObject *[]){key, columns, kinds}, 3, NULL);
    PyObject *column = PyObject_GetItem(columns, position);
    if (column) Py_SETREF(column, PyObject_CallOneArg(function, column));
    return column;
}

static PyObject *results_of(PyObject *calls_for, PyObject *key, PyObject *taken) {
    PyObject *columns = PyTuple_GET_ITEM(taken, 0), *kinds = PyTuple_GET_ITEM(taken, 1);
    PyObject *calls = PyObject_CallOneArg(calls_for, kinds);
    if (calls) Py_SETREF(calls, PySequence_Tuple(calls));
    PyObject *results = calls ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; results && i < PyTuple_GET_SIZE(calls); i++) {
        PyObject *call = PyTuple_GET_ITEM(calls, i), *result = called(call, key, columns, kinds);
        if (!result || PyDict_SetItem(results, PyTuple_GET_ITEM(call, 0), result) < 0)
            Py_CLEAR(results);
        Py_XDECREF(result);
    }
    Py_XDECREF(calls);
    return results;
}

/* `bound` holds the arguments of `row_reducer`. */
static PyObject *reduce_rows(PyObject *bound, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "a reduce takes a key and its values");
    PyObject *key = args[0], *values = args[1], *taken = take(values, PyTuple_GET_ITEM(bound, 0));
    if (!taken) return NULL;
    PyObject *results =
        PyTuple_GET_ITEM(taken, 2) == Py_None
            ? results_of(PyTuple_GET_ITEM(bound, 1), key, taken)
            : PyObject_CallFunctionObjArgs(PyTuple_GET_ITEM(bound, 2), key, taken, values, NULL);
    Py_DECREF(taken);
    if (results && PyTuple_GET_ITEM(bound, 3) == Py_False)
        Py_SETREF(results, PyObject_GetItem(results, Py_None));
    if (results) Py_SETREF(results, PyTuple_Pack(2, key, results));
    if (results) Py_SETREF(results, PyTuple_Pack(1, results));
    return results;
}

PyObject *row_reducer(PyObject *module, PyObject *bound) {
    static PyMethodDef reducer = {"reduce_rows", (PyCFunction)(void (*)(void))reduce_rows,
                                  METH_FASTCALL, NULL};
    if (PyTuple_GET_SIZE(bound) != 4)
        return PyErr_Format(PyExc_TypeError, "row_reducer takes four arguments");
    return PyCFunction_New(&reducer, bound);
}
