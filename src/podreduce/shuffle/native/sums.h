/* Adding floats exactly, for as long as two of them can hold the sum. */
#pragma once

#include <stdbool.h>

/* Knuth's TwoSum: the rounded sum, and in `error` exactly what it lacks. */
static inline double two_sum(double a, double b, double *error) {
    double sum = a + b, b_taken = sum - a;
    *error = (a - (sum - b_taken)) + (b - b_taken);
    return sum;
}

/* Adds `next` to `sum` + `rest`, or returns false. An overflow makes `lost` a NaN. */
static inline bool add_exactly(double *sum, double *rest, double next) {
    double error, lost, new_sum = two_sum(*sum, next, &error);
    double new_rest = two_sum(*rest, error, &lost);
    if (lost != 0) return false;
    *sum = new_sum;
    *rest = new_rest;
    return true;
}
