/* Checks what users' functions yield, and packs pairs that need no sorting. */
#include "module.h"

typedef struct {
    PyObject_HEAD
    PyObject *iterator, *function_name;
    PyObject *lift; /* applied to each value, or NULL */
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

static PyObject *new_checked(PyObject *result, PyObject *function_name, PyObject *lift) {
    PyObject *iterator = iterate_result(result, function_name);
    CheckedPairs *self = iterator ? PyObject_GC_New(CheckedPairs, &CheckedPairsType) : NULL;
    if (!self) {
        Py_XDECREF(iterator);
        return NULL;
    }
    self->iterator = iterator;
    self->function_name = Py_NewRef(function_name);
    self->lift = Py_XNewRef(lift);
    PyObject_GC_Track(self);
    return (PyObject *)self;
}

PyObject *checked_pairs(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "checked_pairs takes two arguments");
    return new_checked(args[0], args[1], NULL);
}

/* `bound` is a tuple of the map, `lift` and the map's name. */
static PyObject *call_lifting(PyObject *bound, PyObject *const *record, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "a map takes a key and a value");
    PyObject *function = PyTuple_GET_ITEM(bound, 0);
    PyObject *result = function == Py_None ? Py_BuildValue("((OO))", record[0], record[1])
                                           : PyObject_Vectorcall(function, record, 2, NULL);
    if (!result) {
        disarm_stop_iteration();
        return NULL;
    }
    Py_SETREF(result, new_checked(result, PyTuple_GET_ITEM(bound, 2), PyTuple_GET_ITEM(bound, 1)));
    return result;
}

PyObject *lifting(PyObject *module, PyObject *functions) {
    static PyMethodDef map = {"lifting", (PyCFunction)(void (*)(void))call_lifting, METH_FASTCALL,
                              NULL};
    PyObject *function, *lift;
    if (!PyArg_ParseTuple(functions, "OO", &function, &lift)) return NULL;
    PyObject *bound = Py_BuildValue("OOs", function, lift, "map");
    if (bound) Py_SETREF(bound, PyCFunction_New(&map, bound));
    return bound;
}

static PyObject *checked_next(CheckedPairs *self) {
    PyObject *pair = next_pair(self->iterator, self->function_name);
    if (!pair || !self->lift) return pair;
    PyObject *value = PyObject_CallOneArg(self->lift, PyTuple_GET_ITEM(pair, 1));
    if (!value) disarm_stop_iteration();
    Py_SETREF(pair, value ? PyTuple_Pack(2, PyTuple_GET_ITEM(pair, 0), value) : NULL);
    Py_XDECREF(value);
    return pair;
}

static int checked_traverse(CheckedPairs *self, visitproc visit, void *arg) {
    Py_VISIT(self->iterator);
    Py_VISIT(self->lift);
    return 0;
}

static void checked_dealloc(CheckedPairs *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->iterator);
    Py_DECREF(self->function_name);
    Py_XDECREF(self->lift);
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
