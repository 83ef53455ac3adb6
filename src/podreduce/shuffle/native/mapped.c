/* The pairs of a map-only task, with no Python loop between its records and its writer. */
#include "module.h"

typedef struct {
    PyObject_HEAD
    PyObject *function, *keys, *values, *name;
    PyObject *given; /* an iterator over the latest record's pairs, or NULL */
    Py_buffer cells;
    bool is_busy;
} MappedPairs;

PyObject *mapped_pairs(PyObject *module, PyObject *args) {
    PyObject *function, *keys, *values, *cells;
    if (!PyArg_ParseTuple(args, "OOOO", &function, &keys, &values, &cells)) return NULL;
    MappedPairs *self = (MappedPairs *)PyType_GenericAlloc(&MappedPairsType, 0);
    if (!self) return NULL;
    self->function = Py_NewRef(function);
    if (!(self->keys = PyObject_GetIter(keys)) || !(self->values = PyObject_GetIter(values)) ||
        !(self->name = PyUnicode_FromString("map")) || open_cells(cells, 1, &self->cells) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

void disarm_stop_iteration(void) {
    if (!PyErr_ExceptionMatches(PyExc_StopIteration)) return;
    PyObject *type, *cause, *traceback;
    PyErr_Fetch(&type, &cause, &traceback);
    PyErr_NormalizeException(&type, &cause, &traceback);
    Py_DECREF(type);
    PyObject *error = PyObject_CallFunction(PyExc_RuntimeError, "s", "map raised StopIteration");
    if (error) {
        PyException_SetCause(error, cause);
        PyErr_Restore(Py_NewRef(PyExc_RuntimeError), error, traceback);
    } else {
        Py_DECREF(cause);
        Py_XDECREF(traceback);
    }
}

/* False at the end of the records, and after an error. */
static bool map_next_record(MappedPairs *self) {
    PyObject *key = PyIter_Next(self->keys), *value = key ? PyIter_Next(self->values) : NULL;
    if (value) {
        count_record(&self->cells);
        PyObject *record[] = {key, value};
        PyObject *result = self->function == Py_None
                               ? Py_BuildValue("((OO))", key, value)
                               : PyObject_Vectorcall(self->function, record, 2, NULL);
        self->given = result ? iterate_result(result, self->name) : NULL;
        Py_XDECREF(result);
        if (!self->given) disarm_stop_iteration();
    }
    Py_XDECREF(key);
    Py_XDECREF(value);
    return self->given != NULL;
}

static PyObject *mapped_next(MappedPairs *self) {
    if (claim(&self->is_busy) < 0) return NULL;
    PyObject *pair = NULL;
    while (!pair && !PyErr_Occurred() && (self->given || map_next_record(self)))
        if (!(pair = next_pair(self->given, self->name))) Py_CLEAR(self->given);
    self->is_busy = false;
    return pair;
}

static int mapped_traverse(MappedPairs *self, visitproc visit, void *arg) {
    Py_VISIT(self->function);
    Py_VISIT(self->keys);
    Py_VISIT(self->values);
    Py_VISIT(self->given);
    return 0;
}

static void mapped_dealloc(MappedPairs *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->function);
    Py_XDECREF(self->keys);
    Py_XDECREF(self->values);
    Py_XDECREF(self->name);
    Py_XDECREF(self->given);
    PyBuffer_Release(&self->cells);
    PyObject_GC_Del(self);
}

PyTypeObject MappedPairsType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.shuffle.core.MappedPairs",
    .tp_basicsize = sizeof(MappedPairs),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)mapped_next,
    .tp_traverse = (traverseproc)mapped_traverse,
    .tp_dealloc = (destructor)mapped_dealloc,
};
