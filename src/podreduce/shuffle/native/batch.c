/* Adds pairs to a table, a batch at a time. */
#include "table.h"

#define BATCH_BYTES (16 * 1024)

size_t table_size(const Table *self) {
    size_t to_sort_values = self->sort_values_by ? 2 * self->groups.most_pairs * sizeof(Item) : 0;
    return groups_size(&self->groups, BATCH_PAIRS) + to_sort_values;
}

static int note_kind(Table *self, const Waiting *pair) {
    for (int i = 0; i < self->shape_count; i++)
        if (self->shapes[i] == pair->shape) return 0;
    if (PySet_GET_SIZE(self->kinds) >= MAX_KINDS) return 0;
    if (pair->shape && self->shape_count < MAX_KINDS)
        self->shapes[self->shape_count++] = pair->shape;
    PyObject *kind = PyObject_CallOneArg(helpers.kind_of, pair->key);
    int status = kind ? PySet_Add(self->kinds, kind) : -1;
    Py_XDECREF(kind);
    return status;
}

static long choose_partition(Table *self, PyObject *key, Span encoded) {
    if (!self->partition_of)
        return self->boundaries ? partition_by_boundaries(encoded, self->boundaries)
                                : partition_by_hash(encoded, self->reducers);
    PyObject *result = PyObject_CallOneArg(self->partition_of, key);
    long partition = result ? (long)PyLong_AsUnsignedLong(result) : -1;
    Py_XDECREF(result);
    return partition;
}

static Group *begin_group(Table *self, const Waiting *pair, Span key) {
    Buffer *original = &self->scratch;
    original->size = 0;
    if (!key_tells_original(pair->key, key) && put_value(original, pair->key) < 0) return NULL;
    if (note_kind(self, pair) < 0) return NULL;
    long partition = choose_partition(self, pair->key, key);
    if (partition < 0) return NULL;
    return groups_begin(&self->groups, key, span_of_buffer(original), (uint32_t)partition);
}

static Span key_of(const Table *self, const Waiting *pair) {
    return (Span){self->batch_bytes.data + pair->key_start, pair->value_start - pair->key_start};
}

static int insert(Table *self, Waiting *pair) {
    Span key = key_of(self, pair);
    Item *slot = find_slot(&self->groups, key, pair->hash);
    Group *group = slot->field ? group_of(slot->field) : begin_group(self, pair, key);
    pair->value.bytes = (Span){key.data + key.size, pair->end - pair->value_start};
    if (!group || groups_add(&self->groups, group, &pair->value, self->fold) < 0) return -1;
    if (!slot->field) {
        *slot = (Item){pair->hash, group->fields};
        self->groups.keys++;
    }
    self->added++;
    self->added_bytes += pair->end - pair->key_start;
    return 0;
}

/* Prefetches the slots, then the groups, then their chunks. A wrong guess only costs time. */
static void prefetch_batch(Table *self) {
    const Group *likely[BATCH_PAIRS];
    int likely_count = 0;
    for (int i = 0; i < self->batch_count; i++) {
        self->batch[i].hash = hash_key(key_of(self, &self->batch[i]));
        __builtin_prefetch(home_slot(&self->groups, self->batch[i].hash));
        __builtin_prefetch(home_slot(&self->groups, self->batch[i].hash + 1));
    }
    for (int i = 0; i < self->batch_count; i++) {
        uint64_t hash = self->batch[i].hash;
        const Item *slot = home_slot(&self->groups, hash);
        slot = home_slot(&self->groups, hash + (slot->word != hash));
        if (slot->word != hash || !slot->field) continue;
        __builtin_prefetch(likely[likely_count++] = group_of(slot->field));
        __builtin_prefetch(slot->field + 16);
    }
    for (int i = 0; !self->fold && i < likely_count; i++) {
        __builtin_prefetch(likely[i]->free, 1);
        __builtin_prefetch(likely[i]->last, 1);
    }
}

static void reuse(Buffer *buffer) {
    if (buffer->capacity > 4 * BATCH_BYTES) buffer_free(buffer);
    buffer->size = 0;
}

static int insert_batch(Table *self) {
    if (claim(&self->is_busy) < 0) return -1;
    int status = groups_reserve(&self->groups, self->batch_count);
    if (!status) prefetch_batch(self);
    for (int i = 0; i < self->batch_count; i++) {
        if (!status) status = insert(self, &self->batch[i]);
        Py_CLEAR(self->batch[i].key);
    }
    self->batch_count = 0;
    reuse(&self->batch_bytes);
    reuse(&self->scratch);
    self->is_busy = false;
    return status;
}

int table_flush(Table *self) {
    if (!self->batch_count) return 0;
    if (insert_batch(self) < 0) return -1;
    if (table_size(self) <= self->limit || !self->on_full) return 0;
    PyObject *result = PyObject_CallNoArgs(self->on_full);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

void table_flush_after_error(Table *self) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    insert_batch(self);
    PyErr_Restore(type, error, traceback);
}

static int put_scratch_as_field(Table *self) {
    if (reserve(&self->batch_bytes, field_size(self->scratch.size)) < 0) return -1;
    put_field(&self->batch_bytes, span_of_buffer(&self->scratch));
    return 0;
}

static int put_ordered_value(Table *self, PyObject *value) {
    KeyFacts facts;
    PyObject *order = PyObject_CallOneArg(self->sort_values_by, value);
    self->scratch.size = 0;
    int status = order ? put_key(&self->scratch, order, &facts) : -1;
    Py_XDECREF(order);
    if (status < 0 || put_scratch_as_field(self) < 0) return -1;
    self->scratch.size = 0;
    return put_value(&self->scratch, value) < 0 ? -1 : put_scratch_as_field(self);
}

static int capture_value(Table *self, PyObject *value, Value *captured) {
    captured->held = HELD_BYTES;
    if (self->sort_values_by) return put_ordered_value(self, value);
    if (self->fold && PyLong_CheckExact(value)) {
        int overflow;
        captured->number.integer = PyLong_AsLongLongAndOverflow(value, &overflow);
        if (!overflow) captured->held = HELD_INT;
    } else if (self->fold && PyFloat_CheckExact(value)) {
        captured->number.real = PyFloat_AS_DOUBLE(value);
        captured->held = HELD_FLOAT;
    }
    return captured->held == HELD_BYTES ? put_value(&self->batch_bytes, value) : 0;
}

int table_add(Table *self, PyObject *key, PyObject *value) {
    if (claim(&self->is_busy) < 0) return -1;
    Buffer *bytes = &self->batch_bytes;
    Waiting *pair = &self->batch[self->batch_count];
    KeyFacts facts;
    pair->key_start = bytes->size;
    int status = put_key(bytes, key, &facts);
    pair->value_start = bytes->size;
    if (!status) status = capture_value(self, value, &pair->value);
    self->is_busy = false;
    if (status < 0) return -1;
    pair->end = bytes->size;
    pair->shape = facts.shape;
    pair->key = Py_NewRef(key);
    self->batch_count++;
    /* A key that could change cannot wait; nor can a user's error, which must name its record. */
    bool can_wait = facts.is_frozen && !self->partition_of;
    if (can_wait && self->batch_count < BATCH_PAIRS && bytes->size < BATCH_BYTES) return 0;
    return table_flush(self);
}
