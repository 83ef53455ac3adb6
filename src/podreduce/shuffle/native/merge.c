/* The Merge type, and the iterator over one key's values. */
#include "heap.h"
#include "module.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    Heap heap;
    Py_buffer cells;
    Buffer encoded_key;
    Span unread;        /* values of the top segment */
    bool has_taken_top; /* so the heap must advance before its top means anything */
    bool is_busy;
    unsigned long long turn, keys, pairs;
    unsigned long long pairs_before_key, heaviest_pairs;
    PyObject *key, *heaviest_key, *failure;
} Merge;

typedef struct {
    PyObject_HEAD
    Merge *merge;
    unsigned long long turn;
    PyCodeObject *pass_code; /* with `pass_offset`, where the latest pass began */
    int pass_offset;
    bool is_used_up;
} Values;

static int begin_read(Merge *self) {
    if (!self->failure) return claim(&self->is_busy);
    PyErr_SetObject((PyObject *)Py_TYPE(self->failure), self->failure);
    return -1;
}

static void keep_failure(Merge *self) {
    PyObject *type, *traceback;
    PyErr_Fetch(&type, &self->failure, &traceback);
    PyErr_NormalizeException(&type, &self->failure, &traceback);
    if (traceback) PyException_SetTraceback(self->failure, traceback);
    PyErr_Restore(type, Py_NewRef(self->failure), traceback);
}

static PyObject *end_read(Merge *self, PyObject *result) {
    if (!result && PyErr_Occurred()) keep_failure(self);
    self->is_busy = false;
    return result;
}

static void take_top(Merge *self, const Segment *top) {
    self->has_taken_top = true;
    self->unread = top->values;
    self->pairs += top->pairs;
    ((volatile uint64_t *)self->cells.buf)[1] = self->pairs;
}

/* 1 if the current key has another segment, which is then the top one; else 0. */
static int next_segment(Merge *self) {
    if (!self->has_taken_top) return 0;
    self->has_taken_top = false;
    self->unread.size = 0;
    if (heap_advance(&self->heap) < 0) return -1;
    const Segment *top = heap_top(&self->heap);
    if (!top || !span_equal(top->key, span_of_buffer(&self->encoded_key))) return 0;
    take_top(self, top);
    return 1;
}

static void end_key(Merge *self) {
    unsigned long long pairs = self->pairs - self->pairs_before_key;
    self->pairs_before_key = self->pairs;
    if (pairs <= self->heaviest_pairs) return;
    self->heaviest_pairs = pairs;
    Py_XSETREF(self->heaviest_key, Py_XNewRef(self->key));
}

/* 1 if there is another key, whose first segment is then the top one; else 0. */
static int next_key(Merge *self) {
    if (!self->turn++ && heap_start(&self->heap) < 0) return -1;
    int status;
    while ((status = next_segment(self)) > 0) {}
    end_key(self);
    const Segment *top = heap_top(&self->heap);
    if (status < 0 || !top) return status;
    self->encoded_key.size = 0;
    if (reserve(&self->encoded_key, top->key.size) < 0) return -1;
    put_span(&self->encoded_key, top->key);
    take_top(self, top);
    return 1;
}

/* Moves to the next key and decodes it. False at the end, and after an error. */
static bool begin_key(Merge *self) {
    if (next_key(self) <= 0) return false;
    Span original = heap_original(&self->heap);
    PyObject *key =
        original.size ? take_value(&original) : key_from_bytes(heap_top(&self->heap)->key);
    if (!key) return false;
    Py_XSETREF(self->key, key);
    self->keys++;
    count_record(&self->cells);
    return true;
}

static PyObject *next_group(Merge *self) {
    if (!begin_key(self)) return NULL;
    Values *values = PyObject_GC_New(Values, &ValuesType);
    if (!values) return NULL;
    values->merge = (Merge *)Py_NewRef(self);
    values->turn = self->turn;
    values->pass_code = NULL;
    values->is_used_up = false;
    PyObject_GC_Track(values);
    PyObject *group = PyTuple_Pack(2, self->key, values);
    Py_DECREF(values);
    return group;
}

static PyObject *merge_next(Merge *self) {
    return begin_read(self) < 0 ? NULL : end_read(self, next_group(self));
}

static PyObject *next_value(Merge *self) {
    while (!self->unread.size)
        if (next_segment(self) <= 0) return NULL;
    return take_value(&self->unread);
}

static PyObject *next_single_pair(Merge *self) {
    PyObject *value;
    while (!(value = next_value(self)))
        if (PyErr_Occurred() || !begin_key(self)) return NULL;
    *pulse += 1;
    Py_SETREF(value, PyTuple_Pack(2, self->key, value));
    return value;
}

static PyObject *merge_next_pair(Merge *self, PyObject *unused) {
    PyObject *pair = begin_read(self) < 0 ? NULL : end_read(self, next_single_pair(self));
    return pair || PyErr_Occurred() ? pair : Py_NewRef(Py_None);
}

static PyObject *values_next(Values *self) {
    Merge *merge = self->merge;
    if (self->turn != merge->turn) {
        PyErr_SetObject(PyExc_RuntimeError, helpers.stale_values);
        return NULL;
    }
    *pulse += 1;
    PyObject *value = begin_read(merge) < 0 ? NULL : end_read(merge, next_value(merge));
    self->is_used_up = !value;
    return value;
}

static PyObject *values_iter(Values *self) {
    PyFrameObject *frame = PyEval_GetFrame();
    if (!frame) return Py_NewRef(self);
    if (self->pass_code) {
        PyObject *checked = PyObject_CallFunction(helpers.check_later_pass, "OiO", self->pass_code,
                                                  self->pass_offset,
                                                  self->is_used_up ? Py_True : Py_False);
        if (!checked) return NULL;
        bool is_a_new_pass = checked == Py_True;
        Py_DECREF(checked);
        if (!is_a_new_pass) return Py_NewRef(self);
    }
    Py_XSETREF(self->pass_code, PyFrame_GetCode(frame));
    self->pass_offset = PyFrame_GetLasti(frame);
    return Py_NewRef(self);
}

static int write_block(Buffer *block, PyObject *write) {
    PyObject *bytes = buffer_to_bytes(block);
    buffer_free(block);
    PyObject *result = bytes ? PyObject_CallOneArg(write, bytes) : NULL;
    Py_XDECREF(bytes);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

static int copy_key(Merge *self, Buffer *block, PyObject *write) {
    int status = 1;
    for (Span original = heap_original(&self->heap); status > 0; original.size = 0) {
        Segment segment = *heap_top(&self->heap);
        segment.original = original;
        if (put_segment_head(block, &segment) < 0) return -1;
        put_span(block, segment.values);
        if (block->size >= BLOCK_BYTES && write_block(block, write) < 0) return -1;
        status = next_segment(self);
    }
    return status;
}

static PyObject *merge_copy(Merge *self, PyObject *write) {
    if (begin_read(self) < 0) return NULL;
    Buffer block = {0};
    while (next_key(self) > 0 && copy_key(self, &block, write) == 0) {}
    if (!PyErr_Occurred() && block.size) write_block(&block, write);
    buffer_free(&block);
    return end_read(self, PyErr_Occurred() ? NULL : Py_NewRef(Py_None));
}

static PyObject *merge_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *runs, *cells;
    int sorted_values;
    if (!PyArg_ParseTuple(args, "OpO", &runs, &sorted_values, &cells) ||
        !(runs = PySequence_Tuple(runs)))
        return NULL;
    Merge *self = (Merge *)type->tp_alloc(type, 0);
    if (self &&
        (open_cells(cells, 2, &self->cells) < 0 || heap_init(&self->heap, runs, sorted_values) < 0))
        Py_CLEAR(self);
    Py_DECREF(runs);
    return (PyObject *)self;
}

static int merge_traverse(Merge *self, visitproc visit, void *arg) {
    Py_VISIT(self->key);
    Py_VISIT(self->heaviest_key);
    Py_VISIT(self->failure);
    return heap_traverse(&self->heap, visit, arg);
}

static int merge_clear(Merge *self) {
    self->has_taken_top = false;
    self->unread.size = 0;
    heap_free(&self->heap);
    Py_CLEAR(self->key);
    Py_CLEAR(self->heaviest_key);
    Py_CLEAR(self->failure);
    return 0;
}

static void merge_dealloc(Merge *self) {
    PyObject_GC_UnTrack(self);
    merge_clear(self);
    PyBuffer_Release(&self->cells);
    buffer_free(&self->encoded_key);
    PyObject_GC_Del(self);
}

static int values_traverse(Values *self, visitproc visit, void *arg) {
    Py_VISIT(self->merge);
    return 0;
}

static void values_dealloc(Values *self) {
    PyObject_GC_UnTrack(self);
    Py_DECREF(self->merge);
    Py_XDECREF(self->pass_code);
    PyObject_GC_Del(self);
}

static PyMethodDef methods[] = {
    {"copy", (PyCFunction)merge_copy, METH_O, NULL},
    {"next_pair", (PyCFunction)merge_next_pair, METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"key", T_OBJECT, offsetof(Merge, key), READONLY, NULL},
    {"failure", T_OBJECT, offsetof(Merge, failure), READONLY, NULL},
    {"keys", T_ULONGLONG, offsetof(Merge, keys), READONLY, NULL},
    {"pairs", T_ULONGLONG, offsetof(Merge, pairs), READONLY, NULL},
    {"heaviest_key", T_OBJECT, offsetof(Merge, heaviest_key), READONLY, NULL},
    {"heaviest_pairs", T_ULONGLONG, offsetof(Merge, heaviest_pairs), READONLY, NULL},
    {0},
};

PyTypeObject MergeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.shuffle.core.Merge",
    .tp_basicsize = sizeof(Merge),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = merge_new,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)merge_next,
    .tp_methods = methods,
    .tp_members = members,
    .tp_traverse = (traverseproc)merge_traverse,
    .tp_clear = (inquiry)merge_clear,
    .tp_dealloc = (destructor)merge_dealloc,
};

PyTypeObject ValuesType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.Values",
    .tp_basicsize = sizeof(Values),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_iter = (getiterfunc)values_iter,
    .tp_iternext = (iternextfunc)values_next,
    .tp_traverse = (traverseproc)values_traverse,
    .tp_dealloc = (destructor)values_dealloc,
};
