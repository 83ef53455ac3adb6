/* The Table type. */
#include "table.h"

#include <structmember.h>

#define MAX_LIMIT ((Py_ssize_t)INT32_MAX) /* keeps a key's count of values within 32 bits */

static int add_result(Table *self, PyObject *result, PyObject *function_name) {
    if (result == Py_None) return 0;
    PyObject *pairs = iterate_result(result, function_name), *pair;
    if (!pairs) return -1;
    int status = 0;
    while (!status && (pair = next_pair(pairs, function_name))) {
        status = table_add(self, PyTuple_GET_ITEM(pair, 0), PyTuple_GET_ITEM(pair, 1));
        Py_DECREF(pair);
    }
    Py_DECREF(pairs);
    return PyErr_Occurred() ? -1 : 0;
}

static int add_record(Table *self, PyObject *function, PyObject *const record[2], PyObject *name) {
    if (function == Py_None) return table_add(self, record[0], record[1]);
    PyObject *result = PyObject_Vectorcall(function, record, 2, NULL);
    int status = result ? add_result(self, result, name) : -1;
    Py_XDECREF(result);
    return status;
}

/* No pair is left waiting once a method returns. */
static PyObject *end_method(Table *self) {
    if (PyErr_Occurred()) {
        table_flush_after_error(self);
        return NULL;
    }
    return table_flush(self) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *table_collect(Table *self, PyObject *args) {
    PyObject *function, *keys, *values, *cells_object;
    Py_buffer cells;
    if (!PyArg_ParseTuple(args, "OOOO", &function, &keys, &values, &cells_object) ||
        open_cells(cells_object, 1, &cells) < 0)
        return NULL;
    PyObject *name = PyUnicode_FromString("map");
    keys = name ? PyObject_GetIter(keys) : NULL;
    values = keys ? PyObject_GetIter(values) : NULL;
    for (bool goes_on = values != NULL; goes_on;) {
        PyObject *key = PyIter_Next(keys), *value = key ? PyIter_Next(values) : NULL;
        if (value) count_record(&cells);
        goes_on = value && add_record(self, function, (PyObject *[]){key, value}, name) == 0;
        Py_XDECREF(key);
        Py_XDECREF(value);
    }
    Py_XDECREF(name);
    Py_XDECREF(keys);
    Py_XDECREF(values);
    PyBuffer_Release(&cells);
    return end_method(self);
}

static PyObject *table_extend(Table *self, PyObject *args) {
    PyObject *result, *function_name;
    if (!PyArg_ParseTuple(args, "OU", &result, &function_name)) return NULL;
    add_result(self, result, function_name);
    return end_method(self);
}

static PyObject *table_drain(Table *self, PyObject *unused) {
    if (claim(&self->is_busy) < 0) return NULL;
    PyObject *drain = drain_new(&self->groups, self->sort_values_by != NULL);
    self->is_busy = false;
    return drain;
}

static PyObject *table_get_size(Table *self, void *unused) {
    return PyLong_FromSize_t(table_size(self));
}

static Fold fold_of(PyObject *function) {
    const char *names[] = {[FOLD_SUM] = "sum", [FOLD_MIN] = "min", [FOLD_MAX] = "max"};
    for (Fold fold = FOLD_SUM; fold <= FOLD_MAX; fold++)
        if (function == PyDict_GetItemString(PyEval_GetBuiltins(), names[fold])) return fold;
    return FOLD_NONE;
}

static bool is_tuple_of_bytes(PyObject *boundaries) {
    if (!PyTuple_Check(boundaries)) return false;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(boundaries); i++)
        if (!PyBytes_Check(PyTuple_GET_ITEM(boundaries, i))) return false;
    return true;
}

static PyObject *unless_none(PyObject *object) {
    return object == Py_None ? NULL : Py_NewRef(object);
}

static PyObject *table_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    static char *names[] = {"limit",          "reducers", "boundaries", "partition_of",
                            "sort_values_by", "fold",     "on_full",    NULL};
    Py_ssize_t limit;
    unsigned int reducers;
    PyObject *boundaries, *partition_of, *sort_values_by, *fold, *on_full;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "nIOOOOO", names, &limit, &reducers,
                                     &boundaries, &partition_of, &sort_values_by, &fold, &on_full))
        return NULL;
    if (boundaries != Py_None && !is_tuple_of_bytes(boundaries))
        return PyErr_Format(PyExc_TypeError, "boundaries must be encoded keys");
    Table *self = (Table *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->limit = (size_t)Py_MAX(0, Py_MIN(limit, MAX_LIMIT));
    self->reducers = reducers;
    self->fold = fold_of(fold);
    self->boundaries = unless_none(boundaries);
    self->partition_of = unless_none(partition_of);
    self->sort_values_by = unless_none(sort_values_by);
    self->on_full = unless_none(on_full);
    if (!(self->kinds = PySet_New(NULL))) Py_CLEAR(self);
    return (PyObject *)self;
}

static int table_traverse(Table *self, visitproc visit, void *arg) {
    Py_VISIT(self->partition_of);
    Py_VISIT(self->sort_values_by);
    Py_VISIT(self->on_full);
    return 0;
}

static int table_clear(Table *self) {
    groups_free(&self->groups);
    Py_CLEAR(self->partition_of);
    Py_CLEAR(self->sort_values_by);
    Py_CLEAR(self->on_full);
    return 0;
}

static void table_dealloc(Table *self) {
    PyObject_GC_UnTrack(self);
    table_clear(self);
    Py_XDECREF(self->boundaries);
    Py_XDECREF(self->kinds);
    buffer_free(&self->batch_bytes);
    buffer_free(&self->scratch);
    PyObject_GC_Del(self);
}

static PyMethodDef methods[] = {
    {"collect", (PyCFunction)table_collect, METH_VARARGS, NULL},
    {"extend", (PyCFunction)table_extend, METH_VARARGS, NULL},
    {"drain", (PyCFunction)table_drain, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"keys", T_PYSSIZET, offsetof(Table, groups.keys), READONLY, NULL},
    {"pairs", T_PYSSIZET, offsetof(Table, groups.pairs), READONLY, NULL},
    {"most_pairs", T_PYSSIZET, offsetof(Table, groups.most_pairs), READONLY, NULL},
    {"added", T_ULONGLONG, offsetof(Table, added), READONLY, NULL},
    {"added_bytes", T_ULONGLONG, offsetof(Table, added_bytes), READONLY, NULL},
    {"kinds", T_OBJECT, offsetof(Table, kinds), READONLY, NULL},
    {0},
};

static PyGetSetDef properties[] = {{"size", (getter)table_get_size, NULL, NULL, NULL}, {0}};

PyTypeObject TableType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.shuffle.core.Table",
    .tp_basicsize = sizeof(Table),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = table_new,
    .tp_methods = methods,
    .tp_members = members,
    .tp_getset = properties,
    .tp_traverse = (traverseproc)table_traverse,
    .tp_clear = (inquiry)table_clear,
    .tp_dealloc = (destructor)table_dealloc,
};
