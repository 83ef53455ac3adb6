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

/* `choices` is a tuple of a memoryview and two functions. */
static PyObject *call_chosen(PyObject *choices, PyObject *const *args, Py_ssize_t count) {
    bool is_set = *(volatile uint64_t *)PyMemoryView_GET_BUFFER(PyTuple_GET_ITEM(choices, 0))->buf;
    return PyObject_Vectorcall(PyTuple_GET_ITEM(choices, 1 + is_set), args, count, NULL);
}

static PyObject *switched(PyObject *module, PyObject *choices) {
    static PyMethodDef chooser = {"switched", (PyCFunction)(void (*)(void))call_chosen,
                                  METH_FASTCALL, NULL};
    PyObject *cell, *function;
    Py_buffer view;
    if (!PyArg_ParseTuple(choices, "O!OO", &PyMemoryView_Type, &cell, &function, &function) ||
        open_cells(cell, 1, &view) < 0)
        return NULL;
    PyBuffer_Release(&view);
    return PyCFunction_New(&chooser, choices);
}

static PyObject *encode_key(PyObject *module, PyObject *key) {
    Buffer out = {0};
    KeyFacts facts;
    PyObject *encoded = put_key(&out, key, &facts) < 0 ? NULL : buffer_to_bytes(&out);
    buffer_free(&out);
    return encoded;
}

static bool load_helpers(void) {
    return import_from(&helpers.encode_key, "podreduce.shuffle.keys", "encode_key") &&
           import_from(&helpers.kind_of, "podreduce.shuffle.keys", "kind_of") &&
           import_from(&helpers.iterate, "podreduce.shuffle.pair_checks", "iterate") &&
           import_from(&helpers.as_pair, "podreduce.shuffle.pair_checks", "as_pair") &&
           import_from(&helpers.check_later_pass, "podreduce.shuffle.single_pass", "check_later_pass") &&
           import_from(&helpers.stale_values, "podreduce.shuffle.single_pass", "STALE_VALUES");
}

static PyMethodDef functions[] = {
    {"checked_pairs", (PyCFunction)(void (*)(void))checked_pairs, METH_FASTCALL, NULL},
    {"encode_key", encode_key, METH_O, NULL},
    {"lifting", lifting, METH_VARARGS, NULL},
    {"row_picker", row_picker, METH_VARARGS, NULL},
    {"row_reducer", row_reducer, METH_VARARGS, NULL},
    {"take_columns", (PyCFunction)(void (*)(void))take_columns, METH_FASTCALL, NULL},
    {"mapped_pairs", mapped_pairs, METH_VARARGS, NULL},
    {"switched", switched, METH_VARARGS, NULL},
    {"pack_pairs", pack_pairs, METH_O, NULL},
    {"quick_sum", (PyCFunction)(void (*)(void))quick_sum, METH_FASTCALL, NULL},
    {"set_pulse", set_pulse, METH_O, NULL},
    {"thread_stacks", thread_stacks, METH_O, NULL},
    {"unpack_pairs", unpack_pairs, METH_O, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "podreduce.shuffle.core",
    .m_doc = "The shuffle's C core. See core.pyi.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit_core(void) {
    partition_init();
    if (!load_helpers() || values_init() < 0 || PyType_Ready(&CheckedPairsType) < 0 ||
        PyType_Ready(&MappedPairsType) < 0 || PyType_Ready(&DrainType) < 0 ||
        PyType_Ready(&ValuesType) < 0)
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (PyModule_AddType(module, &TableType) < 0 || PyModule_AddType(module, &MergeType) < 0))
        Py_CLEAR(module);
    return module;
}
