/* See `partition_of_bytes` in ../partition.py. */
#include "groups.h"

static uint32_t crc_of_byte[256];

void partition_init(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
        crc_of_byte[byte] = crc;
    }
}

uint32_t partition_by_hash(Span key, uint32_t reducers) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < key.size; i++) crc = crc >> 8 ^ crc_of_byte[(crc ^ key.data[i]) & 0xFF];
    uint32_t mixed = ~crc * 0x9E3779B1u;
    return (uint32_t)((uint64_t)mixed * reducers >> 32);
}

uint32_t partition_by_boundaries(Span key, PyObject *boundaries) {
    Py_ssize_t low = 0, high = PyTuple_GET_SIZE(boundaries);
    while (low < high) {
        Py_ssize_t middle = (low + high) / 2;
        if (span_compare(key, span_of_bytes(PyTuple_GET_ITEM(boundaries, middle))) < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return (uint32_t)low;
}
