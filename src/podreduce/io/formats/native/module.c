#include "fast_paths.h"

static PyMethodDef functions[] = {
    {"columns_of", columns_of, METH_O, NULL},
    {"count_object_lines", count_object_lines, METH_O, NULL},
    {"has_only_quoted_cells", has_only_quoted_cells, METH_VARARGS, NULL},
    {"is_plain", is_plain, METH_O, NULL},
    {"encode_pairs", encode_pairs, METH_VARARGS, NULL},
    {"refilled_rows", refilled_rows, METH_VARARGS, NULL},
    {"split_csv", split_csv, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "podreduce.io.formats.fast_paths",
    .m_doc = "The formats' inner loops in C. See fast_paths.pyi.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit_fast_paths(void) {
    if (values_init() < 0 || PyType_Ready(&RefilledRowsType) < 0) return NULL;
    return PyModule_Create(&definition);
}
