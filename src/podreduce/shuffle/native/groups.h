/* A table's contents: a hash table of encoded keys, each with its encoded values. */
#pragma once

#include "arena.h"
#include "codec.h"

typedef enum { FOLD_NONE, FOLD_SUM, FOLD_MIN, FOLD_MAX } Fold;
typedef enum { HELD_BYTES, HELD_INT, HELD_FLOAT } Held;

typedef union {
    int64_t integer;
    double real;
} Number;

/* A value on its way in. It stays a number if it may be folded into the one before it. */
typedef struct {
    Held held;
    Number number;
    Span bytes; /* with sort_values_by, two fields: the order and the value */
} Value;

/* Whole values of one key. `size` and `pairs_so_far` are set when the chunk is closed. */
typedef struct Chunk {
    struct Chunk *next; /* a ring: the last chunk leads to the first */
    uint32_t size, pairs_so_far;
    uint8_t data[];
} Chunk;

/* Holds all that adding a value must read, so that adding waits for no other cache line. */
typedef struct {
    Chunk *last;
    union {
        uint8_t *free; /* in the last chunk, while held as bytes */
        Number folded;
    };
    double rest; /* of a sum of floats: what `folded` was rounded by */
    uint32_t room, pairs, partition;
    uint8_t held;
    uint8_t fields[]; /* the key, then the original */
} Group;

/* A slot of the hash table, whose word is a hash; and later, in place, an item to sort. */
typedef struct {
    uint64_t word;
    const uint8_t *field;
} Item;

typedef struct {
    Item *slots; /* never more than half full, which leaves the sort its scratch space */
    size_t capacity, keys, pairs;
    size_t most_pairs; /* of any one key */
    size_t largest;    /* key or chunk */
    Arena arena;
} Groups;

static inline Group *group_of(const uint8_t *key_field) {
    return (Group *)(key_field - offsetof(Group, fields));
}

static inline Item *home_slot(const Groups *groups, uint64_t hash) {
    return &groups->slots[hash & (groups->capacity - 1)];
}

/* Most keys fit two words. Taking both whatever the size avoids a branch that is hard to guess. */
static inline uint64_t second_word(Span key) {
    return leading_word(key.data + 8, Py_MAX(key.size, 8) - 8);
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93;
    return hash ^ hash >> 32;
}

static inline uint64_t hash_key(Span key) {
    uint64_t hash = mix(mix(key.size, leading_word(key.data, key.size)), second_word(key));
    for (size_t at = 16; at < key.size; at += 8)
        hash = mix(hash, leading_word(key.data + at, key.size - at));
    return hash;
}

static inline bool same_key(Span a, Span b) {
    if (a.size > 16 || a.size != b.size) return span_equal(a, b);
    return leading_word(a.data, a.size) == leading_word(b.data, a.size) &&
           second_word(a) == second_word(b);
}

/* The key's slot, or the empty one where it belongs. */
static inline Item *find_slot(const Groups *groups, Span key, uint64_t hash) {
    for (uint64_t probe = hash;; probe++) {
        Item *slot = home_slot(groups, probe);
        if (!slot->field || (slot->word == hash && same_key(trusted_field(slot->field), key)))
            return slot;
    }
}

/* groups.c */
int groups_reserve(Groups *groups, size_t new_keys);
size_t groups_size(const Groups *groups, size_t new_keys); /* at its peak while reserving those */
Group *groups_begin(Groups *groups, Span key, Span original, uint32_t partition);
int groups_add(Groups *groups, Group *group, const Value *value, Fold fold);
void group_close_chunk(Group *group);
void groups_free(Groups *groups);

/* sort.c: both are stable, and need scratch space for `count` items */
void sort_by_word(Item *items, Item *scratch, size_t count);
void sort_by_field(Item *items, Item *scratch, size_t count, size_t depth);

/* partition.c */
void partition_init(void);
uint32_t partition_by_hash(Span key, uint32_t reducers);
uint32_t partition_by_boundaries(Span key, PyObject *boundaries);

/* drain.c: takes the contents over, and leaves `groups` empty */
PyObject *drain_new(Groups *groups, bool sorted_values);
