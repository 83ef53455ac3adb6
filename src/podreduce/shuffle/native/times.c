#include "codec.h"

#include <datetime.h>

int times_init(void) {
    PyDateTime_IMPORT;
    return PyDateTimeAPI ? 0 : -1;
}

static bool is_common(PyObject *time) {
    if (!PyDateTime_CheckExact(time)) return PyDate_CheckExact(time);
    PyObject *zone = PyDateTime_DATE_GET_TZINFO(time);
    return !PyDateTime_DATE_GET_FOLD(time) && (zone == Py_None || zone == PyDateTime_TimeZone_UTC);
}

static bool is_naive(PyObject *moment) { return PyDateTime_DATE_GET_TZINFO(moment) == Py_None; }

/* date.toordinal(). Counting years from March puts each leap day at a year's end. */
static uint64_t ordinal(PyObject *date) {
    int month = PyDateTime_GET_MONTH(date);
    int years = PyDateTime_GET_YEAR(date) - (month < 3), months = (month + 9) % 12;
    int leap_days = years / 4 - years / 100 + years / 400;
    return 365 * years + leap_days + (153 * months + 2) / 5 + PyDateTime_GET_DAY(date) - 306;
}

int put_time_key(Buffer *out, PyObject *key) {
    if (!is_common(key)) return RARE;
    if (reserve(out, 1 + DATETIME_BYTES) < 0) return -1;
    if (PyDate_CheckExact(key)) {
        put_byte(out, KEY_DATE);
        put_big_endian(out, ordinal(key), 4);
        return 0;
    }
    uint64_t hours = 24 * ordinal(key) + PyDateTime_DATE_GET_HOUR(key);
    uint64_t minutes = 60 * hours + PyDateTime_DATE_GET_MINUTE(key);
    uint64_t seconds = 60 * minutes + PyDateTime_DATE_GET_SECOND(key);
    put_byte(out, is_naive(key) ? KEY_NAIVE : KEY_AWARE);
    put_big_endian(out, 1000000 * seconds + PyDateTime_DATE_GET_MICROSECOND(key), 8);
    put_big_endian(out, 0, 2); /* nanoseconds */
    return 0;
}

int put_time_value(Buffer *out, PyObject *value) {
    if (!is_common(value)) return RARE;
    if (reserve(out, 1 + DATETIME_BYTES) < 0) return -1;
    bool is_date = PyDate_CheckExact(value);
    put_byte(out, is_date ? VALUE_DATE : is_naive(value) ? VALUE_NAIVE : VALUE_UTC);
    put_big_endian(out, PyDateTime_GET_YEAR(value), 2);
    put_byte(out, PyDateTime_GET_MONTH(value));
    put_byte(out, PyDateTime_GET_DAY(value));
    if (is_date) return 0;
    put_byte(out, PyDateTime_DATE_GET_HOUR(value));
    put_byte(out, PyDateTime_DATE_GET_MINUTE(value));
    put_byte(out, PyDateTime_DATE_GET_SECOND(value));
    put_big_endian(out, PyDateTime_DATE_GET_MICROSECOND(value), 4);
    return 0;
}

PyObject *take_time_value(Span *in, uint8_t tag) {
    Span fields;
    if (take_span(in, tag == VALUE_DATE ? DATE_BYTES : DATETIME_BYTES, &fields) < 0) return NULL;
    const uint8_t *at = fields.data;
    int year = (int)big_endian(at, 2);
    if (tag == VALUE_DATE) return PyDate_FromDate(year, at[2], at[3]);
    return PyDateTimeAPI->DateTime_FromDateAndTime(
        year, at[2], at[3], at[4], at[5], at[6], (int)big_endian(at + 7, 4),
        tag == VALUE_UTC ? PyDateTime_TimeZone_UTC : Py_None, PyDateTimeAPI->DateTimeType);
}
