/* Counts the lines of JSON Lines, and turns columns into rows while reusing one dict. */
#include "fast_paths.h"

PyObject *count_object_lines(PyObject *module, PyObject *block) {
    if (!PyBytes_Check(block)) return PyErr_Format(PyExc_TypeError, "a block is bytes");
    const uint8_t *at = span_of_bytes(block).data, *end = at + PyBytes_GET_SIZE(block);
    bool has_returns = memchr(at, '\r', (size_t)(end - at));
    Py_ssize_t lines = 0;
    for (; at < end; lines++) {
        const uint8_t *feed = memchr(at, '\n', (size_t)(end - at)), *stop = feed ? feed : end;
        stop -= feed && stop > at && stop[-1] == '\r';
        if (*at != '{' || stop[-1] != '}' || (has_returns && memchr(at, '\r', (size_t)(stop - at))))
            return PyLong_FromLong(0);
        at = feed ? feed + 1 : end;
    }
    return PyLong_FromSsize_t(lines);
}

typedef struct {
    PyObject_HEAD
    PyObject *names, *columns, *row;
    Py_ssize_t next, count;
} RefilledRows;

PyObject *refilled_rows(PyObject *module, PyObject *args) {
    PyObject *names, *columns;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "O!O!n", &PyTuple_Type, &names, &PyTuple_Type, &columns, &count))
        return NULL;
    if (PyTuple_GET_SIZE(names) != PyTuple_GET_SIZE(columns))
        return PyErr_Format(PyExc_ValueError, "each column needs a name");
    RefilledRows *self = (RefilledRows *)PyType_GenericAlloc(&RefilledRowsType, 0);
    if (!self) return NULL;
    self->names = Py_NewRef(names);
    self->columns = Py_NewRef(columns);
    self->count = count;
    return (PyObject *)self;
}

static PyObject *rows_next(RefilledRows *self) {
    if (self->next >= self->count) return NULL;
    if (!self->row || Py_REFCNT(self->row) > 1) Py_XSETREF(self->row, PyDict_New());
    PyObject *row = Py_XNewRef(self->row);
    Py_ssize_t index = self->next++;
    for (Py_ssize_t i = 0; row && i < PyTuple_GET_SIZE(self->names); i++) {
        PyObject *value = PyList_GetItem(PyTuple_GET_ITEM(self->columns, i), index);
        if (!value || PyDict_SetItem(row, PyTuple_GET_ITEM(self->names, i), value) < 0) Py_CLEAR(row);
    }
    return row;
}

static int rows_traverse(RefilledRows *self, visitproc visit, void *arg) {
    Py_VISIT(self->names);
    Py_VISIT(self->columns);
    Py_VISIT(self->row);
    return 0;
}

static void rows_dealloc(RefilledRows *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->names);
    Py_XDECREF(self->columns);
    Py_XDECREF(self->row);
    PyObject_GC_Del(self);
}

PyTypeObject RefilledRowsType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.io.formats.fast_paths.RefilledRows",
    .tp_basicsize = sizeof(RefilledRows),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)rows_next,
    .tp_traverse = (traverseproc)rows_traverse,
    .tp_dealloc = (destructor)rows_dealloc,
};
