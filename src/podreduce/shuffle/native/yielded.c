/* Checks what users' functions yield, and packs pairs that need no sorting. */
#include "module.h"

typedef struct {
    PyObject_HEAD
    PyObject *iterator, *function_name;
} CheckedPairs;

PyObject *iterate_result(PyObject *result, PyObject *function_name) {
    if (PyGen_CheckExact(result)) return Py_NewRef(result);
    if (result == Py_None) {
        PyObject *nothing = PyTuple_New(0);
        if (nothing) Py_SETREF(nothing, PyObject_GetIter(nothing));
        return nothing;
    }
    bool is_tuple = PyTuple_CheckExact(result) && PyTuple_GET_SIZE(result) != 2;
    if (is_tuple || PyList_CheckExact(result) || PyIter_Check(result))
        return PyObject_GetIter(result);
    return PyObject_CallFunctionObjArgs(helpers.iterate, result, function_name, NULL);
}

PyObject *checked_pairs(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "checked_pairs takes two arguments");
    PyObject *iterator = iterate_result(args[0], args[1]);
    CheckedPairs *self = iterator ? PyObject_GC_New(CheckedPairs, &CheckedPairsType) : NULL;
    if (!self) {
        Py_XDECREF(iterator);
        return NULL;
    }
    self->iterator = iterator;
    self->function_name = Py_NewRef(args[1]);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

static PyObject *checked_next(CheckedPairs *self) {
    return next_pair(self->iterator, self->function_name);
}

static int checked_traverse(CheckedPairs *self, visitproc visit, void *arg) {
    Py_VISIT(self->iterator);
    return 0;
}

static void checked_dealloc(CheckedPairs *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->iterator);
    Py_DECREF(self->function_name);
    PyObject_GC_Del(self);
}

PyTypeObject CheckedPairsType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.shuffle.core.CheckedPairs",
    .tp_basicsize = sizeof(CheckedPairs),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)checked_next,
    .tp_traverse = (traverseproc)checked_traverse,
    .tp_dealloc = (destructor)checked_dealloc,
};

PyObject *pack_pairs(PyObject *module, PyObject *pairs) {
    if (!PyIter_Check(pairs)) return PyErr_Format(PyExc_TypeError, "pack_pairs takes an iterator");
    PyObject *name = PyUnicode_FromString("the job"), *pair;
    if (!name) return NULL;
    Buffer block = {0};
    Py_ssize_t count = 0;
    int status = 0;
    while (!status && block.size < BLOCK_BYTES && (pair = next_pair(pairs, name))) {
        status = put_value(&block, PyTuple_GET_ITEM(pair, 0));
        if (!status) status = put_value(&block, PyTuple_GET_ITEM(pair, 1));
        Py_DECREF(pair);
        count++;
    }
    PyObject *result = NULL;
    if (!PyErr_Occurred()) result = Py_BuildValue("nN", count, buffer_to_bytes(&block));
    buffer_free(&block);
    Py_DECREF(name);
    return result;
}

PyObject *unpack_pairs(PyObject *module, PyObject *block) {
    if (!PyBytes_Check(block)) return PyErr_Format(PyExc_TypeError, "a block is bytes");
    PyObject *lists = Py_BuildValue("[][]");
    for (Span in = span_of_bytes(block); lists && in.size;)
        if (take_into(&in, PyTuple_GET_ITEM(lists, 0)) < 0 ||
            take_into(&in, PyTuple_GET_ITEM(lists, 1)) < 0)
            Py_CLEAR(lists);
    return lists;
}
