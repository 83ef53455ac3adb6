/* The segments of several sorted runs, in merged order. */
#pragma once

#include "codec.h"

typedef struct {
    PyObject *blocks, *block;
    Span unread; /* of `block` */
    Segment segment;
    uint64_t word; /* the start of the segment's key, which settles most comparisons */
} Cursor;

typedef struct {
    Cursor *cursors; /* in run order, so that their addresses break ties */
    Cursor **open;   /* a heap of those with a segment */
    size_t count, open_count;
    bool sorted_values;
} Heap;

int heap_init(Heap *heap, PyObject *runs, bool sorted_values);
int heap_start(Heap *heap);   /* reads each run's first segment */
int heap_advance(Heap *heap); /* drops the top segment, whose bytes may then be gone */
Span heap_original(const Heap *heap); /* of the top key, from the earliest run that has it */
int heap_traverse(const Heap *heap, visitproc visit, void *arg);
void heap_free(Heap *heap);

static inline const Segment *heap_top(const Heap *heap) {
    return heap->open_count ? &heap->open[0]->segment : NULL;
}
