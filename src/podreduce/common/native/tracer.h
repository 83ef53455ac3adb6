/* The file tracer: a library that is preloaded into a worker and into every program that it starts.
 *
 * It stands in front of the C library's functions that take a path (files.c) or start a program
 * (programs.c), appends a record to the attempt's log (log.c), and calls the real function. It does
 * nothing until it is given a log. `common/tracer.py` describes the records.
 *
 * It runs inside signal handlers, allocators and vfork children, so it takes no lock and allocates
 * nothing.
 */
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))
#define LOG_VARIABLE "PODREDUCE_TRACE_LOG"

enum event {
    READ = 'r',
    EXAMINED = 's',
    LISTED = 'd',
    RESOLVED = 'l',
    CREATED = 'c',
    REPLACED = 'w',
    VARIABLE = 'v',
    STARTING = 'x',
    NOT_STARTED = 'n',
    STARTED = 'h',
    HIDDEN = 'u',
};

/* On x86-64 and ARM64, integers and pointers travel in the same registers. So one signature can
 * forward the arguments of all these functions, whose declarations differ between C libraries. */
typedef long (*function)(long, long, long, long, long, long, long);

function next_function(const char *name, function *found);

#define REAL(name)                    \
    ({                                \
        static function found;        \
        next_function(name, &found);  \
    })

#define WRAPPER(name)                                                                       \
    EXPORTED long traced_##name(long, long, long, long, long, long) __asm__(#name);         \
    long traced_##name(long a, long b, long c, long d, long e, long f)

#define FORWARD(name) REAL(#name)(a, b, c, d, e, f, 0)

/* The path of the log, or NULL while this thread is not traced. */
const char *current_log(void);
/* The path of this library, for LD_PRELOAD. */
const char *own_path(void);

/* Each of these leaves errno as it was. `folder` is a descriptor, or AT_FDCWD. */
void note_path(enum event event, int folder, const char *path);
void note_once(enum event event, const char *name);
void note_always(enum event event, const char *name);

void prepare_to_start_programs(void);
