/* A stable radix sort of byte strings, a word at a time, so that it seldom follows a pointer. */
#include "groups.h"

#define FEW_ITEMS 32
#define WORD_BYTES 7 /* a word's last byte tells how much of the string is left */
#define LOOK_AHEAD 16

static void insertion_sort(Item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        Item item = items[i];
        size_t at = i;
        for (; at && items[at - 1].word > item.word; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

void sort_by_word(Item *items, Item *scratch, size_t count) {
    if (count <= FEW_ITEMS) {
        insertion_sort(items, count);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++) differing |= items[i].word ^ items[0].word;
    if (!differing) return;
    int shift = Py_MAX(0, 56 - __builtin_clzll(differing));
    size_t next[257] = {0};
    for (size_t i = 0; i < count; i++) next[(items[i].word >> shift & 0xFF) + 1]++;
    for (int digit = 1; digit < 256; digit++) next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++) scratch[next[items[i].word >> shift & 0xFF]++] = items[i];
    memcpy(items, scratch, count * sizeof(Item));
    size_t start = 0;
    for (int digit = 0; digit < 256; start = next[digit++])
        if (next[digit] - start > 1) sort_by_word(items + start, scratch, next[digit] - start);
}

static void load_words(Item *items, size_t count, size_t depth) {
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count) __builtin_prefetch(items[i + LOOK_AHEAD].field + depth);
        Span string = trusted_field(items[i].field);
        size_t left = string.size - depth;
        uint64_t word = leading_word(string.data + depth, left) & ~(uint64_t)0xFF;
        items[i].word = word | Py_MIN(left, WORD_BYTES + 1);
    }
}

/* The strings agree in their first `depth` bytes. Looping on a majority bounds the recursion. */
void sort_by_field(Item *items, Item *scratch, size_t count, size_t depth) {
    while (count > 1) {
        load_words(items, count, depth);
        sort_by_word(items, scratch, count);
        depth += WORD_BYTES;
        size_t majority_start = 0, majority_count = 0;
        for (size_t start = 0, end; start < count; start = end) {
            for (end = start + 1; end < count && items[end].word == items[start].word;) end++;
            if (end - start == 1 || (items[start].word & 0xFF) <= WORD_BYTES) continue;
            if (2 * (end - start) > count) {
                majority_start = start;
                majority_count = end - start;
            } else {
                sort_by_field(items + start, scratch, end - start, depth);
            }
        }
        items += majority_start;
        count = majority_count;
    }
}
