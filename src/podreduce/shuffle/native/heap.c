#include "heap.h"

int heap_init(Heap *heap, PyObject *runs, bool sorted_values) {
    size_t count = (size_t)PyTuple_GET_SIZE(runs);
    heap->sorted_values = sorted_values;
    heap->cursors = PyMem_Calloc(count, sizeof(Cursor));
    heap->open = PyMem_Calloc(count, sizeof(Cursor *));
    if (!heap->cursors || !heap->open) {
        PyErr_NoMemory();
        return -1;
    }
    heap->count = count;
    for (size_t i = 0; i < count; i++)
        if (!(heap->cursors[i].blocks = PyObject_GetIter(PyTuple_GET_ITEM(runs, i)))) return -1;
    return 0;
}

/* 1 if the cursor has moved to another segment, 0 at its run's end. */
static int step(Cursor *cursor) {
    while (!cursor->unread.size) {
        Py_CLEAR(cursor->block);
        if (!(cursor->block = PyIter_Next(cursor->blocks))) {
            Py_CLEAR(cursor->blocks);
            return PyErr_Occurred() ? -1 : 0;
        }
        if (!PyBytes_Check(cursor->block)) return malformed();
        cursor->unread = span_of_bytes(cursor->block);
    }
    if (take_segment(&cursor->unread, &cursor->segment) < 0) return -1;
    Span key = cursor->segment.key;
    uint8_t padded[8] = {0};
    if (key.size + cursor->unread.size < 8) key.data = memcpy(padded, key.data, key.size);
    cursor->word = leading_word(key.data, key.size);
    return 1;
}

static bool precedes(const Heap *heap, const Cursor *a, const Cursor *b) {
    if (a->word != b->word) return a->word < b->word;
    int order = span_compare(a->segment.key, b->segment.key);
    if (!order && heap->sorted_values) order = span_compare(a->segment.order, b->segment.order);
    return order ? order < 0 : a < b;
}

static void sift_down(Heap *heap, size_t at) {
    Cursor **open = heap->open, *sinking = open[at];
    for (size_t child; (child = 2 * at + 1) < heap->open_count; at = child) {
        if (child + 1 < heap->open_count) child += precedes(heap, open[child + 1], open[child]);
        if (precedes(heap, sinking, open[child])) break;
        open[at] = open[child];
    }
    open[at] = sinking;
}

int heap_start(Heap *heap) {
    for (size_t i = 0; i < heap->count; i++) {
        int status = step(&heap->cursors[i]);
        if (status < 0) return -1;
        if (status) heap->open[heap->open_count++] = &heap->cursors[i];
    }
    for (size_t at = heap->open_count / 2; at--;) sift_down(heap, at);
    return 0;
}

int heap_advance(Heap *heap) {
    int status = step(heap->open[0]);
    if (status < 0) return -1;
    if (!status) heap->open[0] = heap->open[--heap->open_count];
    if (heap->open_count > 1) sift_down(heap, 0);
    return 0;
}

static const Cursor *earliest(const Heap *heap, size_t at, const Cursor *best) {
    if (at >= heap->open_count || !span_equal(heap->open[at]->segment.key, best->segment.key))
        return best;
    if (heap->open[at] < best) best = heap->open[at];
    return earliest(heap, 2 * at + 2, earliest(heap, 2 * at + 1, best));
}

Span heap_original(const Heap *heap) {
    const Cursor *top = heap->open[0];
    return (heap->sorted_values ? earliest(heap, 0, top) : top)->segment.original;
}

int heap_traverse(const Heap *heap, visitproc visit, void *arg) {
    for (size_t i = 0; i < heap->count; i++) Py_VISIT(heap->cursors[i].blocks);
    return 0;
}

void heap_free(Heap *heap) {
    Heap old = *heap;
    *heap = (Heap){0};
    for (size_t i = 0; i < old.count; i++) {
        Py_XDECREF(old.cursors[i].blocks);
        Py_XDECREF(old.cursors[i].block);
    }
    PyMem_Free(old.cursors);
    PyMem_Free(old.open);
}
