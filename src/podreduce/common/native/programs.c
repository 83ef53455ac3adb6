/* Following a traced process into the programs that it starts.
 *
 * Each gets this library and the log in its environment, even if its parent chose all its variables.
 * The parent notes STARTING, and the library notes STARTED once it has loaded in the program. A
 * program that is statically linked never answers, and so the reader of the log knows of it.
 */
#include "tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define PRELOAD "LD_PRELOAD="

extern char **environ;

static function real_execve, real_execvpe, real_fexecve, real_spawn, real_spawnp;

/* It is not safe to look a function up between vfork and exec. */
void prepare_to_start_programs(void) {
    next_function("execve", &real_execve);
    next_function("execvpe", &real_execvpe);
    next_function("fexecve", &real_fexecve);
    next_function("posix_spawn", &real_spawn);
    next_function("posix_spawnp", &real_spawnp);
}

static bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

static size_t count_of(char *const *texts) {
    size_t count = 0;
    while (texts && texts[count]) count++;
    return count;
}

static const char *preloaded_by(char *const *variables) {
    for (; variables && *variables; variables++)
        if (starts_with(*variables, PRELOAD)) return *variables + strlen(PRELOAD);
    return "";
}

/* Notes each place in which the C library will look for a program, up to the first that has it. */
static void note_search(const char *name) {
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin"; *folders; folders += *folders == ':') {
        size_t length = strcspn(folders, ":");
        char path[length + strlen(name) + 2];
        strcpy(stpcpy(mempcpy(path, folders, length), length ? "/" : ""), name);
        note_path(READ, AT_FDCWD, path);
        if (!(int)REAL("access")((long)path, 1, 0, 0, 0, 0, 0)) return;
        folders += length;
    }
}

/* Calls `real`, whose argument at `variables_at` is the new environment. It returns 0 if it has
 * started the program. `path` is NULL if the program is given by its descriptor. */
static int start(function real, long given[6], int variables_at, const char *path, bool searches) {
    const char *log = current_log();
    char *const *variables = (char *const *)given[variables_at];
    const char *others = preloaded_by(variables);
    char preload[sizeof PRELOAD + strlen(others) + 1 + strlen(own_path())];
    char named_log[sizeof LOG_VARIABLE + 1 + (log ? strlen(log) : 0)];
    char *traced[count_of(variables) + 3], **end = traced;

    /* A paused thread's programs get an empty name, and so are not traced either. */
    strcpy(stpcpy(named_log, LOG_VARIABLE "="), log ? log : "");
    char *more = stpcpy(stpcpy(preload, PRELOAD), others);
    if (!strstr(others, own_path())) strcpy(stpcpy(more, *others ? ":" : ""), own_path());
    if (log || getenv(LOG_VARIABLE)) {
        for (; variables && *variables; variables++)
            if (!starts_with(*variables, PRELOAD) && !starts_with(*variables, LOG_VARIABLE "="))
                *end++ = *variables;
        end[0] = preload, end[1] = named_log, end[2] = NULL;
        given[variables_at] = (long)traced;
    }

    const char *name = path ? basename(path) : "a program without a name";
    if (log && searches && name == path) note_search(name);
    else note_path(READ, AT_FDCWD, path);
    note_always(STARTING, name);
    int result = real(given[0], given[1], given[2], given[3], given[4], given[5], 0);
    if (result) note_always(NOT_STARTED, name);
    return result;
}

static int execute(long path, long arguments, long variables, bool searches) {
    function real = searches ? next_function("execvpe", &real_execvpe)
                             : next_function("execve", &real_execve);
    return start(real, (long[6]){path, arguments, variables}, 2, (const char *)path, searches);
}

WRAPPER(execve) { return execute(a, b, c, false); }
WRAPPER(execvpe) { return execute(a, b, c, true); }
WRAPPER(execv) { return execute(a, b, (long)environ, false); }
WRAPPER(execvp) { return execute(a, b, (long)environ, true); }

WRAPPER(fexecve) {
    return start(next_function("fexecve", &real_fexecve), (long[6]){a, b, c}, 2, NULL, false);
}

WRAPPER(posix_spawn) {
    function real = next_function("posix_spawn", &real_spawn);
    return start(real, (long[6]){a, b, c, d, e, f}, 5, (const char *)b, false);
}

WRAPPER(posix_spawnp) {
    function real = next_function("posix_spawnp", &real_spawnp);
    return start(real, (long[6]){a, b, c, d, e, f}, 5, (const char *)b, true);
}

/* These take their arguments one by one, up to a NULL. execle has the environment after that. */
#define LISTED_EXEC(name, has_variables, searches)                                          \
    EXPORTED int traced_##name(const char *, const char *, ...) __asm__(#name);             \
    int traced_##name(const char *path, const char *first, ...) {                           \
        va_list rest;                                                                       \
        size_t count = 1;                                                                   \
        va_start(rest, first);                                                              \
        while (first && va_arg(rest, char *)) count++;                                      \
        char **variables = has_variables ? va_arg(rest, char **) : environ;                 \
        va_end(rest);                                                                       \
        const char *arguments[count + 1];                                                   \
        arguments[0] = first, arguments[count] = NULL;                                      \
        va_start(rest, first);                                                              \
        for (size_t i = 1; i < count; i++) arguments[i] = va_arg(rest, char *);             \
        va_end(rest);                                                                       \
        return execute((long)path, (long)arguments, (long)variables, searches);             \
    }
LISTED_EXEC(execl, false, false)
LISTED_EXEC(execlp, false, true)
LISTED_EXEC(execle, true, false)

/* These start a shell with the process's own environment, which `tracer.py` has prepared. */
WRAPPER(system) {
    note_always(STARTING, "sh");
    return FORWARD(system);
}

WRAPPER(popen) {
    note_always(STARTING, "sh");
    return FORWARD(popen);
}

/* A program built with AddressSanitizer would refuse to start, since this library comes first. */
EXPORTED const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
