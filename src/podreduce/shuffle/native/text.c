/* Python's own encoder would refuse surrogates, or leave a cached copy on the user's string. */
#include "codec.h"

#define LONGEST_WORD 16

Py_ssize_t utf8_size(PyObject *text) {
#if PY_VERSION_HEX < 0x030C0000
    if (PyUnicode_READY(text) < 0) return -1;
#endif
    Py_ssize_t length = PyUnicode_GET_LENGTH(text), size = length;
    if (PyUnicode_IS_ASCII(text)) return size;
    int kind = PyUnicode_KIND(text);
    const void *data = PyUnicode_DATA(text);
    for (Py_ssize_t i = 0; i < length; i++) {
        Py_UCS4 point = PyUnicode_READ(kind, data, i);
        size += (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    }
    return size;
}

void put_utf8(Buffer *out, PyObject *text, size_t size) {
    const void *data = PyUnicode_DATA(text);
    if (PyUnicode_IS_ASCII(text)) {
        put_span(out, (Span){data, size});
        return;
    }
    int kind = PyUnicode_KIND(text);
    uint8_t *to = out->data + out->size;
    for (Py_ssize_t i = 0, length = PyUnicode_GET_LENGTH(text); i < length; i++) {
        Py_UCS4 point = PyUnicode_READ(kind, data, i);
        if (point < 0x80) {
            *to++ = (uint8_t)point;
            continue;
        }
        if (point < 0x800) {
            *to++ = (uint8_t)(0xC0 | point >> 6);
        } else if (point < 0x10000) {
            *to++ = (uint8_t)(0xE0 | point >> 12);
            *to++ = 0x80 | (point >> 6 & 0x3F);
        } else {
            *to++ = (uint8_t)(0xF0 | point >> 18);
            *to++ = 0x80 | (point >> 12 & 0x3F);
            *to++ = 0x80 | (point >> 6 & 0x3F);
        }
        *to++ = 0x80 | (point & 0x3F);
    }
    out->size += size;
}

PyObject *text_from_utf8(Span utf8) {
    /* For a word, setting the decoder up takes longer than decoding. Python shares single letters. */
    uint8_t bits = utf8.size < 2 || utf8.size > LONGEST_WORD ? 0x80 : 0;
    for (size_t i = 0; bits < 0x80 && i < utf8.size; i++) bits |= utf8.data[i];
    if (bits < 0x80) {
        PyObject *text = PyUnicode_New((Py_ssize_t)utf8.size, 127);
        if (text) memcpy(PyUnicode_DATA(text), utf8.data, utf8.size);
        return text;
    }
    return PyUnicode_DecodeUTF8((const char *)utf8.data, (Py_ssize_t)utf8.size, "surrogatepass");
}
