#include "wire.h"

int buffer_grow(Buffer *buffer, size_t extra) {
    size_t needed = buffer->size + extra + SLACK;
    size_t capacity = Py_MAX(needed + 256, 2 * buffer->capacity);
    uint8_t *data = PyMem_Realloc(buffer->data, capacity);
    if (!data) {
        PyErr_NoMemory();
        return -1;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

void buffer_free(Buffer *buffer) {
    PyMem_Free(buffer->data);
    *buffer = (Buffer){0};
}

PyObject *buffer_to_bytes(const Buffer *buffer) {
    return PyBytes_FromStringAndSize((const char *)buffer->data, (Py_ssize_t)buffer->size);
}

int put_segment_head(Buffer *out, const Segment *segment) {
    size_t size = segment->key.size + segment->order.size + segment->original.size;
    if (reserve(out, size + segment->values.size + 5 * MAX_VARINT_BYTES) < 0) return -1;
    put_field(out, segment->key);
    put_field(out, segment->order);
    put_field(out, segment->original);
    put_varint(out, segment->pairs);
    put_varint(out, segment->values.size);
    return 0;
}

int take_segment(Span *in, Segment *segment) {
    if (take_field(in, &segment->key) < 0 || take_field(in, &segment->order) < 0 ||
        take_field(in, &segment->original) < 0 || take_varint(in, &segment->pairs) < 0)
        return -1;
    return take_field(in, &segment->values);
}

void set_malformed(void) { PyErr_SetString(PyExc_ValueError, "malformed shuffle block"); }
