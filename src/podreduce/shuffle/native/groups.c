#include "groups.h"

#include <math.h>

#include "sums.h"

#define LEAST_CHUNK_BYTES 48
#define MOST_CHUNK_BYTES (16 * 1024)
#define LEAST_SLOTS 16
#define COPIES_TO_WRITE 4 /* of a large pair, on its way into a compressed block */

void groups_free(Groups *groups) {
    arena_free(&groups->arena);
    area_free(groups->slots, groups->capacity * sizeof(Item));
    *groups = (Groups){0};
}

static size_t capacity_for(const Groups *groups, size_t new_keys) {
    size_t capacity = Py_MAX(groups->capacity, LEAST_SLOTS);
    while (capacity < 2 * (groups->keys + new_keys)) capacity *= 2;
    return capacity;
}

size_t groups_size(const Groups *groups, size_t new_keys) {
    size_t grown = capacity_for(groups, new_keys);
    size_t slots = groups->capacity + (grown > groups->capacity ? grown : 0);
    size_t copies = groups->largest > BLOCK_BYTES ? COPIES_TO_WRITE * groups->largest : 0;
    return groups->arena.used + slots * sizeof(Item) + copies;
}

int groups_reserve(Groups *groups, size_t new_keys) {
    size_t capacity = capacity_for(groups, new_keys);
    if (capacity == groups->capacity) return 0;
    Item *slots = area_allocate(capacity * sizeof(Item));
    if (!slots) return -1;
    for (size_t i = 0; i < groups->capacity; i++) {
        if (!groups->slots[i].field) continue;
        uint64_t probe = groups->slots[i].word;
        while (slots[probe & (capacity - 1)].field) probe++;
        slots[probe & (capacity - 1)] = groups->slots[i];
    }
    area_free(groups->slots, groups->capacity * sizeof(Item));
    groups->slots = slots;
    groups->capacity = capacity;
    return 0;
}

Group *groups_begin(Groups *groups, Span key, Span original, uint32_t partition) {
    size_t size = offsetof(Group, fields) + field_size(key.size) + field_size(original.size);
    Group *group = arena_allocate(&groups->arena, size);
    if (!group) return NULL;
    groups->largest = Py_MAX(groups->largest, size);
    *group = (Group){.partition = partition, .held = HELD_BYTES};
    Buffer fields = {.data = group->fields};
    put_field(&fields, key);
    put_field(&fields, original);
    return group;
}

void group_close_chunk(Group *group) {
    group->last->size = (uint32_t)(group->free - group->last->data);
    group->last->pairs_so_far = group->pairs;
}

/* A key's first chunk fits its first value exactly, since many keys never get a second. */
static int add_chunk(Groups *groups, Group *group, size_t size) {
    if (size > INT32_MAX) {
        PyErr_SetString(PyExc_OverflowError, "a value takes more than 2 GiB");
        return -1;
    }
    Chunk *last = group->last;
    if (last) {
        group_close_chunk(group);
        size_t roomy = Py_MAX(2 * Py_MAX(size, last->size), LEAST_CHUNK_BYTES);
        if (2 * size < MOST_CHUNK_BYTES) size = Py_MIN(roomy, MOST_CHUNK_BYTES);
    }
    size = (size + 7) & ~(size_t)7;
    groups->largest = Py_MAX(groups->largest, size);
    Chunk *chunk = arena_allocate(&groups->arena, sizeof(Chunk) + size);
    if (!chunk) return -1;
    chunk->next = last ? last->next : chunk;
    if (last) last->next = chunk;
    group->last = chunk;
    group->free = chunk->data;
    group->room = (uint32_t)size;
    return 0;
}

static int append(Groups *groups, Group *group, Span bytes) {
    if (bytes.size > group->room && add_chunk(groups, group, bytes.size) < 0) return -1;
    if (bytes.size == 1) *group->free = *bytes.data;
    else memcpy(group->free, bytes.data, bytes.size);
    group->free += bytes.size;
    group->room -= (uint32_t)bytes.size;
    if (++group->pairs > groups->most_pairs) groups->most_pairs = group->pairs;
    return 0;
}

static int append_number(Groups *groups, Group *group, Held held, Number number) {
    uint8_t bytes[MAX_NUMBER_BYTES];
    Buffer out = {.data = bytes};
    if (held == HELD_INT) put_int_value(&out, number.integer);
    else put_float_value(&out, number.real);
    return append(groups, group, span_of_buffer(&out));
}

static bool fold_ints(int64_t *total, int64_t next, Fold fold) {
    if (fold == FOLD_SUM && __builtin_add_overflow(*total, next, &next)) return false;
    if (fold == FOLD_SUM || (fold == FOLD_MIN ? next < *total : next > *total)) *total = next;
    return true;
}

static bool fold_floats(Group *group, double next, Fold fold) {
    double *held = &group->folded.real;
    if (fold == FOLD_SUM) return add_exactly(held, &group->rest, next);
    if (isnan(*held)) return false; /* see `partial_extremes` in extremes.py */
    if (fold == FOLD_MIN ? next < *held : next > *held) *held = next;
    return true;
}

/* Folds for as long as a key's values are all small ints or all floats. Python does the rest. */
int groups_add(Groups *groups, Group *group, const Value *value, Fold fold) {
    if (group->held != HELD_BYTES) {
        if (group->held == value->held &&
            (value->held == HELD_INT
                 ? fold_ints(&group->folded.integer, value->number.integer, fold)
                 : fold_floats(group, value->number.real, fold)))
            return 0;
        if (append_number(groups, group, group->held, group->folded) < 0) return -1;
        group->held = HELD_BYTES;
        if (group->rest != 0) {
            if (append_number(groups, group, HELD_FLOAT, (Number){.real = group->rest}) < 0)
                return -1;
            groups->pairs++;
        }
    }
    int status = 0;
    if (value->held == HELD_BYTES) {
        status = append(groups, group, value->bytes);
    } else if (group->last) {
        status = append_number(groups, group, value->held, value->number);
    } else {
        group->held = (uint8_t)value->held;
        group->folded = value->number;
    }
    if (!status) groups->pairs++;
    return status;
}
