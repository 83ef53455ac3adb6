#include "module.h"

#include "groups.h"

Helpers helpers;

static uint64_t unwatched;
volatile uint64_t *pulse = &unwatched;

int open_cells(PyObject *cells, int count, Py_buffer *view) {
    if (PyObject_GetBuffer(cells, view, PyBUF_WRITABLE) < 0) return -1;
    if (view->len >= count * (Py_ssize_t)sizeof(uint64_t)) return 0;
    PyBuffer_Release(view);
    PyErr_Format(PyExc_ValueError, "cells must hold %d numbers of 64 bits", count);
    return -1;
}

static PyObject *set_pulse(PyObject *module, PyObject *cell) {
    static Py_buffer held;
    Py_buffer view;
    if (open_cells(cell, 1, &view) < 0) return NULL;
    pulse = view.buf;
    PyBuffer_Release(&held);
    held = view;
    Py_RETURN_NONE;
}

static PyObject *encode_key(PyObject *module, PyObject *key) {
    Buffer out = {0};
    KeyFacts facts;
    PyObject *encoded = put_key(&out, key, &facts) < 0 ? NULL : buffer_to_bytes(&out);
    buffer_free(&out);
    return encoded;
}

static PyObject *is_plain(PyObject *module, PyObject *value) {
    return PyBool_FromLong(is_plain_value(value, 0));
}

static bool load(PyObject **helper, const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    *helper = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return *helper != NULL;
}

static bool load_helpers(void) {
    return load(&helpers.encode_key, "podreduce.shuffle.pure.keys", "encode_key") &&
           load(&helpers.kind_of, "podreduce.shuffle.pure.keys", "kind_of") &&
           load(&helpers.pickled, "podreduce.shuffle.pure.values", "pickled") &&
           load(&helpers.loads, "pickle", "loads") &&
           load(&helpers.iterate, "podreduce.shuffle.pure.yielded", "iterate") &&
           load(&helpers.as_pair, "podreduce.shuffle.pure.yielded", "as_pair") &&
           load(&helpers.check_later_pass, "podreduce.shuffle.passes", "check_later_pass") &&
           load(&helpers.stale_values, "podreduce.shuffle.pure.merge", "STALE_VALUES");
}

static PyMethodDef functions[] = {
    {"checked_pairs", (PyCFunction)(void (*)(void))checked_pairs, METH_FASTCALL, NULL},
    {"columns_of", columns_of, METH_O, NULL},
    {"count_object_lines", count_object_lines, METH_O, NULL},
    {"encode_key", encode_key, METH_O, NULL},
    {"has_only_quoted_cells", has_only_quoted_cells, METH_VARARGS, NULL},
    {"is_plain", is_plain, METH_O, NULL},
    {"join_pairs", join_pairs, METH_VARARGS, NULL},
    {"mapped_pairs", mapped_pairs, METH_VARARGS, NULL},
    {"pack_pairs", pack_pairs, METH_O, NULL},
    {"quick_sum", (PyCFunction)(void (*)(void))quick_sum, METH_FASTCALL, NULL},
    {"refilled_rows", refilled_rows, METH_VARARGS, NULL},
    {"set_pulse", set_pulse, METH_O, NULL},
    {"split_csv", split_csv, METH_VARARGS, NULL},
    {"unpack_pairs", unpack_pairs, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "podreduce.shuffle._native",
    .m_doc = "The compiled twin of podreduce.shuffle.pure.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void) {
    partition_init();
    if (!load_helpers() || times_init() < 0 || PyType_Ready(&CheckedPairsType) < 0 ||
        PyType_Ready(&MappedPairsType) < 0 || PyType_Ready(&DrainType) < 0 ||
        PyType_Ready(&RefilledRowsType) < 0 || PyType_Ready(&ValuesType) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (PyModule_AddType(module, &TableType) < 0 || PyModule_AddType(module, &MergeType) < 0))
        Py_CLEAR(module);
    return module;
}
