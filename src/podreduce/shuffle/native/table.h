/* Pairs are encoded as they are yielded, but looked up a batch at a time, so that the waits for
   memory overlap. */
#pragma once

#include "groups.h"
#include "module.h"

#define BATCH_PAIRS 64
#define MAX_KINDS 64

typedef struct {
    PyObject *key;
    uint64_t shape, hash;
    size_t key_start, value_start, end; /* in `batch_bytes` */
    Value value;
} Waiting;

typedef struct {
    PyObject_HEAD
    size_t limit;
    uint32_t reducers;
    Fold fold;
    PyObject *boundaries, *partition_of, *sort_values_by, *on_full; /* NULL for None */
    Groups groups;
    unsigned long long added, added_bytes;
    PyObject *kinds;
    uint64_t shapes[MAX_KINDS];
    int shape_count;
    Waiting batch[BATCH_PAIRS];
    int batch_count;
    Buffer batch_bytes, scratch;
    bool is_busy;
} Table;

/* batch.c */
int table_add(Table *self, PyObject *key, PyObject *value);
int table_flush(Table *self); /* empties the batch, and calls `on_full` if need be */
void table_flush_after_error(Table *self);
size_t table_size(const Table *self);
