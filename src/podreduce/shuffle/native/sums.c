/* The sum of a key's values, if they are all small ints or all floats. */
#include "sums.h"

#include "module.h"

static bool add_int(int64_t *sum, PyObject *value) {
    int overflow = 1;
    int64_t next = PyLong_CheckExact(value) ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    if (overflow || __builtin_add_overflow(*sum, next, &next)) return false;
    *sum = next;
    return true;
}

PyObject *quick_sum(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2 || !PyIter_Check(args[0]))
        return PyErr_Format(PyExc_TypeError, "quick_sum takes an iterator and a function");
    PyObject *value = PyIter_Next(args[0]);
    bool is_float = value && PyFloat_CheckExact(value), has_added = false;
    int64_t whole = 0;
    double sum = 0, rest = 0;
    for (; value; has_added = true) {
        if (is_float != PyFloat_CheckExact(value)) break;
        if (!(is_float ? add_exactly(&sum, &rest, PyFloat_AS_DOUBLE(value)) : add_int(&whole, value)))
            break;
        Py_SETREF(value, PyIter_Next(args[0]));
    }
    if (PyErr_Occurred()) return NULL;
    if (!value) return is_float ? PyFloat_FromDouble(sum + rest) : PyLong_FromLongLong(whole);
    PyObject *taken = !has_added ? Py_BuildValue("(N)", value)
                      : is_float ? Py_BuildValue("ddN", sum, rest, value)
                                 : Py_BuildValue("LN", (long long)whole, value);
    PyObject *result = taken ? PyObject_CallFunctionObjArgs(args[1], taken, args[0], NULL) : NULL;
    Py_XDECREF(taken);
    return result;
}
