/* Sorts what a table held, and gives it as (partition, block). */
#include "groups.h"
#include "module.h"

#define LOOK_AHEAD 24

typedef struct {
    PyObject_HEAD
    Groups groups; /* its first `keys` slots are in order */
    size_t position;
    uint32_t pairs_written; /* of the group at `position` */
    Chunk *chunk;           /* its next chunk to write */
    Item *ordered;          /* with sort_values_by: its values, then scratch space */
} Drain;

static void sort_groups(Groups *groups) {
    Item *items = groups->slots;
    size_t count = 0;
    for (size_t i = 0; i < groups->capacity; i++) {
        items[count] = items[i];
        count += items[i].field != NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(&group_of(items[i + LOOK_AHEAD].field)->partition);
        items[i].word = group_of(items[i].field)->partition;
    }
    sort_by_word(items, items + count, count);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && items[end].word == items[start].word;) end++;
        sort_by_field(items + start, items + count, end - start, 0);
    }
}

static Span field_after(Span field) { return trusted_field(field.data + field.size); }

static void sort_values(Group *group, Item *items) {
    size_t count = 0;
    Chunk *chunk = group->last;
    do {
        chunk = chunk->next;
        for (const uint8_t *at = chunk->data; at < chunk->data + chunk->size;) {
            items[count++].field = at;
            Span value = field_after(trusted_field(at));
            at = value.data + value.size;
        }
    } while (chunk != group->last);
    sort_by_field(items, items + count, count, 0);
}

static int put_segment(Buffer *out, const Segment *segment) {
    if (put_segment_head(out, segment) < 0) return -1;
    put_span(out, segment->values);
    return 0;
}

static int put_folded(Buffer *out, Group *group, Segment *segment) {
    uint8_t bytes[2 * MAX_NUMBER_BYTES];
    Buffer value = {.data = bytes};
    if (group->held == HELD_INT) put_int_value(&value, group->folded.integer);
    else put_float_value(&value, group->folded.real);
    if (group->rest != 0) {
        put_float_value(&value, group->rest);
        segment->pairs++;
    }
    segment->values = span_of_buffer(&value);
    return put_segment(out, segment);
}

static int put_ordered(Drain *self, Buffer *out, Group *group, Segment *segment) {
    if (!self->pairs_written) sort_values(group, self->ordered);
    segment->order = trusted_field(self->ordered[self->pairs_written].field);
    segment->values = field_after(segment->order);
    return put_segment(out, segment);
}

static int put_chunks(Drain *self, Buffer *out, Group *group, Segment *segment) {
    Chunk *first = self->pairs_written ? self->chunk : group->last->next, *last = first;
    size_t size = first->size;
    for (; last != group->last && out->size + size < BLOCK_BYTES; size += last->size)
        last = last->next;
    segment->pairs = last->pairs_so_far - self->pairs_written;
    segment->values.size = size;
    if (put_segment_head(out, segment) < 0) return -1;
    for (Chunk *chunk = first;; chunk = chunk->next) {
        put_span(out, (Span){chunk->data, chunk->size});
        if (chunk == last) break;
    }
    self->chunk = last->next;
    return 0;
}

static int put_next_segment(Drain *self, Buffer *out, Group *group) {
    Segment segment = {.key = trusted_field(group->fields), .pairs = 1};
    if (!self->pairs_written) {
        segment.original = field_after(segment.key);
        if (group->held == HELD_BYTES) group_close_chunk(group);
    }
    int status = group->held != HELD_BYTES ? put_folded(out, group, &segment)
                 : self->ordered           ? put_ordered(self, out, group, &segment)
                                           : put_chunks(self, out, group, &segment);
    if (status < 0) return -1;
    self->pairs_written += (uint32_t)segment.pairs;
    if (self->pairs_written >= group->pairs) {
        self->pairs_written = 0;
        self->position++;
    }
    return 0;
}

static inline __attribute__((always_inline)) void prefetch_lines(const void *start, int lines) {
    for (int i = 0; i < lines; i++) __builtin_prefetch((const uint8_t *)start + 64 * i);
}

/* In key order, groups and their chunks are all over memory. Each step needs the one before.
   This must be inlined: GCC drops a call to a function that does nothing but prefetch. */
static inline __attribute__((always_inline)) void prefetch_ahead(const Drain *self) {
    const Item *items = self->groups.slots + self->position;
    if (self->position + LOOK_AHEAD >= self->groups.keys) return;
    prefetch_lines(group_of(items[LOOK_AHEAD].field), 2);
    const Chunk *last = group_of(items[LOOK_AHEAD * 2 / 3].field)->last;
    if (last) prefetch_lines(last, 3);
    last = group_of(items[LOOK_AHEAD / 3].field)->last;
    if (last) prefetch_lines(last->next->next, 2); /* the first chunk lies beside its group */
}

static void release(Drain *self) {
    groups_free(&self->groups);
    PyMem_RawFree(self->ordered);
    self->ordered = NULL;
    self->position = 0;
}

static PyObject *drain_next(Drain *self) {
    if (!self->groups.keys) return NULL;
    uint32_t partition = group_of(self->groups.slots[self->position].field)->partition;
    Buffer out = {0};
    int status = reserve(&out, BLOCK_BYTES);
    while (!status && out.size < BLOCK_BYTES && self->position < self->groups.keys) {
        Group *group = group_of(self->groups.slots[self->position].field);
        if (group->partition != partition) break;
        prefetch_ahead(self);
        status = put_next_segment(self, &out, group);
    }
    if (self->position == self->groups.keys) release(self);
    PyObject *result = status ? NULL : Py_BuildValue("IN", partition, buffer_to_bytes(&out));
    buffer_free(&out);
    return result;
}

PyObject *drain_new(Groups *groups, bool sorted_values) {
    Drain *self = (Drain *)PyType_GenericAlloc(&DrainType, 0);
    if (!self) return NULL;
    if (sorted_values) self->ordered = PyMem_RawMalloc(2 * groups->most_pairs * sizeof(Item));
    if (sorted_values && !self->ordered) {
        Py_DECREF(self);
        return PyErr_NoMemory();
    }
    self->groups = *groups;
    *groups = (Groups){0};
    if (self->groups.keys) sort_groups(&self->groups);
    return (PyObject *)self;
}

static void drain_dealloc(Drain *self) {
    release(self);
    PyObject_Free(self);
}

PyTypeObject DrainType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "podreduce.shuffle.core.Drain",
    .tp_basicsize = sizeof(Drain),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_iter = PyObject_SelfIter,
    .tp_iternext = (iternextfunc)drain_next,
    .tp_dealloc = (destructor)drain_dealloc,
};
