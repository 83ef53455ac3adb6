/* Byte strings, and the layout of a block. ../blocks.py compresses and checksums the blocks.
 *
 *   varint           7 bits in each byte, lowest first; the high bit says that more follow
 *   field            the size as a varint, then that many bytes
 *   unsorted block   keys and values in turn, all encoded as values (see codec.h)
 *   sorted block     a series of segments, each with some consecutive values of one key
 *   segment          key:field order:field original:field pairs:varint values:field
 *
 * `order` is the values' encoded `sort_values_by` key, or empty. `original` is the key encoded as a
 * value, since equal keys such as 1 and 1.0 share their bytes. Only a key's first segment has it,
 * and only if `key` is not enough to restore the key. A block ends with the segment or the pair
 * that takes it to BLOCK_BYTES.
 */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BLOCK_BYTES (128 * 1024)
#define MAX_VARINT_BYTES 10
#define SLACK 16 /* buffers and slabs end with this much, so that `leading_word` may overshoot */

typedef struct {
    const uint8_t *data;
    size_t size;
} Span;

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} Buffer;

typedef struct {
    Span key, order, original;
    uint64_t pairs;
    Span values;
} Segment;

/* Here and in every header, an int result is -1 with an exception set on failure. */
int buffer_grow(Buffer *buffer, size_t extra);
void buffer_free(Buffer *buffer);
PyObject *buffer_to_bytes(const Buffer *buffer);
int put_segment_head(Buffer *out, const Segment *segment); /* all but the values' own bytes */
int take_segment(Span *in, Segment *segment);
void set_malformed(void);

static inline int malformed(void) {
    set_malformed();
    return -1;
}

static inline int reserve(Buffer *buffer, size_t extra) {
    return buffer->size + extra + SLACK <= buffer->capacity ? 0 : buffer_grow(buffer, extra);
}

/* `put_` functions write to room that was reserved, unless they return an int. */
static inline void put_byte(Buffer *out, uint8_t byte) { out->data[out->size++] = byte; }

static inline void put_span(Buffer *out, Span span) {
    if (span.size) memcpy(out->data + out->size, span.data, span.size);
    out->size += span.size;
}

static inline void put_varint(Buffer *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7) put_byte(out, (uint8_t)(number | 0x80));
    put_byte(out, (uint8_t)number);
}

static inline void put_field(Buffer *out, Span span) {
    put_varint(out, span.size);
    put_span(out, span);
}

static inline void put_big_endian(Buffer *out, uint64_t number, int bytes) {
    uint8_t *to = out->data + out->size;
    for (int i = 0; i < bytes; i++) to[i] = (uint8_t)(number >> 8 * (bytes - 1 - i));
    out->size += bytes;
}

static inline size_t field_size(size_t size) {
    size_t total = size + 1;
    for (; size >= 0x80; size >>= 7) total++;
    return total;
}

static inline Span span_of_bytes(PyObject *bytes) {
    return (Span){(const uint8_t *)PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes)};
}

static inline Span span_of_buffer(const Buffer *buffer) {
    return (Span){buffer->data, buffer->size};
}

static inline int span_compare(Span a, Span b) {
    size_t shared = a.size < b.size ? a.size : b.size;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool span_equal(Span a, Span b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

/* The first eight bytes as a number that sorts as they do, padded with zeros. Needs SLACK. */
static inline uint64_t leading_word(const uint8_t *data, size_t size) {
    uint64_t word;
    memcpy(&word, data, 8);
#if PY_LITTLE_ENDIAN
    word = __builtin_bswap64(word);
#endif
    int half_shift = 4 * (int)Py_MIN(size, 8); /* one shift by 64 would be undefined */
    return word & ~(UINT64_MAX >> half_shift >> half_shift);
}

/* A field that this process wrote itself, so it needs no bounds. */
static inline Span trusted_field(const uint8_t *at) {
    size_t size = *at & 0x7F;
    for (int shift = 7; *at++ >= 0x80; shift += 7) size |= (size_t)(*at & 0x7F) << shift;
    return (Span){at, size};
}

/* `take_` functions read from the front of bytes that may be anything. */
static inline int take_span(Span *in, uint64_t size, Span *span) {
    if (size > in->size) return malformed();
    *span = (Span){in->data, size};
    *in = (Span){in->data + size, in->size - size};
    return 0;
}

static inline int take_varint(Span *in, uint64_t *number) {
    uint64_t total = 0;
    for (int shift = 0; shift < 64 && in->size; shift += 7) {
        uint8_t byte = *in->data++;
        in->size--;
        total |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            *number = total;
            return 0;
        }
    }
    return malformed();
}

static inline int take_field(Span *in, Span *field) {
    uint64_t size;
    return take_varint(in, &size) < 0 ? -1 : take_span(in, size, field);
}

static inline uint64_t big_endian(const uint8_t *data, int bytes) {
    uint64_t number = 0;
    for (int i = 0; i < bytes; i++) number = number << 8 | data[i];
    return number;
}
