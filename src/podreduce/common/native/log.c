/* Writing the log, and turning the tracer on and off. */
#include "tracer.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STATE_BYTES 96
#define HIGH_DESCRIPTOR 900 /* above those that a shell script may choose */
#define PROBES 4

/* Calls the kernel directly, since the C library's functions would lead back here. */
#define KERNEL(number, a, b, c, d) \
    REAL("syscall")(number, (long)(a), (long)(b), (long)(c), (long)(d), 0, 0)

static char log_path[PATH_MAX], library_path[PATH_MAX];
static int log_descriptor = -1;
static struct stat log_status;
static bool is_in_a_program; /* all of a program's variables count, so none is noted */
static int libraries_before;
static __thread int pauses __attribute__((tls_model("initial-exec")));

/* The hashes of what is already in the log. Most tasks never touch the pages of the second table.
 * A hash that finds no room only causes a repeated record. */
static uint64_t few[1 << 12], many[1 << 21], seed;

function next_function(const char *name, function *found) {
#ifdef __GLIBC__
    /* Before glibc 2.36, dlsym gives the oldest version of a function that has several. */
    static const char *const versions[][2] = {
        {"realpath", "GLIBC_2.3"},       {"posix_spawn", "GLIBC_2.15"}, {"glob", "GLIBC_2.27"},
        {"posix_spawnp", "GLIBC_2.15"},  {"glob64", "GLIBC_2.27"},      {"nftw", "GLIBC_2.3.3"},
        {"nftw64", "GLIBC_2.3.3"},
    };
    for (size_t i = 0; !*found && i < sizeof versions / sizeof *versions; i++)
        if (!strcmp(name, versions[i][0])) *found = dlvsym(RTLD_NEXT, name, versions[i][1]);
#endif
    if (!*found) *found = dlsym(RTLD_NEXT, name);
    return *found;
}

const char *current_log(void) { return log_path[0] && !pauses ? log_path : NULL; }

const char *own_path(void) { return library_path; }

static bool is_first(enum event event, const char *text) {
    uint64_t hash = seed + event;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 | 1;
    uint64_t *slot = NULL;
    for (int i = 0; i < 2 * PROBES; i++) {
        slot = i < PROBES ? &few[(hash >> 52) ^ i] : &many[(hash >> 43) ^ (i - PROBES)];
        uint64_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (held == hash) return false;
        if (!held) break;
    }
    __atomic_store_n(slot, hash, __ATOMIC_RELAXED);
    return true;
}

static int open_log(void) {
    return KERNEL(SYS_openat, AT_FDCWD, log_path, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
}

static void append(const char *record, size_t size) {
    /* The program may have closed the descriptor, and opened a file of its own under that number. */
    struct stat now;
    bool is_open = !KERNEL(SYS_fstat, log_descriptor, &now, 0, 0) &&
                   now.st_ino == log_status.st_ino && now.st_dev == log_status.st_dev;
    int descriptor = is_open ? log_descriptor : open_log();
    /* A log that lacks a record must not be trusted, so it is removed. */
    if (KERNEL(SYS_write, descriptor, record, size, 0) != (long)size)
        KERNEL(SYS_unlinkat, AT_FDCWD, log_path, 0, 0);
    if (!is_open) KERNEL(SYS_close, descriptor, 0, 0, 0);
}

/* Writes backwards, and returns where the number begins. */
static char *put_number(char *end, uint64_t number) {
    do *--end = '0' + number % 10;
    while (number /= 10);
    return end;
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* `subject` has STATE_BYTES of room before it. */
static void write_record(enum event event, char *subject, const struct stat *status) {
    char *start = subject;
    *--start = '\t';
    if (status) {
        uint64_t fields[] = {nanoseconds(status->st_ctim), nanoseconds(status->st_mtim),
                             status->st_size, status->st_mode};
        for (int i = 0; i < 4; i++) {
            if (i) *--start = ' ';
            start = put_number(start, fields[i]);
        }
    }
    *--start = event;
    append(start, subject + strlen(subject) + 1 - start);
}

/* Returns the length of the folder's path, which is negative if it has none. */
static long path_of_folder(int folder, char *path) {
    if (folder == AT_FDCWD) return KERNEL(SYS_getcwd, path, PATH_MAX, 0, 0) - 1;
    static const char descriptors[] = "/proc/self/fd/";
    char link[40] = "";
    char *start = put_number(link + sizeof link - 1, folder) - strlen(descriptors);
    memcpy(start, descriptors, strlen(descriptors));
    return KERNEL(SYS_readlinkat, AT_FDCWD, start, path, PATH_MAX);
}

void note_path(enum event event, int folder, const char *path) {
    if (!current_log() || !path || !*path) return;
    int error = errno;
    char record[STATE_BYTES + PATH_MAX + 1], *whole = record + STATE_BYTES;
    long length = *path == '/' ? 0 : path_of_folder(folder, whole);
    if (length >= 0 && length + 1 + strlen(path) < PATH_MAX) {
        if (length) whole[length++] = '/';
        strcpy(whole + length, path);
        if (is_first(event, whole)) {
            struct stat status;
            bool exists = !KERNEL(SYS_newfstatat, AT_FDCWD, whole, &status, 0);
            write_record(event, whole, exists ? &status : NULL);
        }
    } else if (strlen(path) < PATH_MAX && (length >= 0 || folder >= 0)) {
        note_once(HIDDEN, "a file whose whole path cannot be told");
    }
    errno = error;
}

void note_always(enum event event, const char *name) {
    if (!current_log() || !name) return;
    int error = errno;
    char record[STATE_BYTES + NAME_MAX + 1] = "";
    write_record(event, strncpy(record + STATE_BYTES, name, NAME_MAX), NULL);
    errno = error;
}

void note_once(enum event event, const char *name) {
    if (current_log() && name && !(event == VARIABLE && is_in_a_program) && is_first(event, name))
        note_always(event, name);
}

/* Go calls the kernel without the C library. Its linker leaves a note whose owner is "Go". */
static bool is_written_in_go(const struct dl_phdr_info *object) {
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        const char *at = (const char *)(object->dlpi_addr + header->p_vaddr);
        const char *end = at + (header->p_type == PT_NOTE ? header->p_memsz : 0);
        while (at + sizeof(ElfW(Nhdr)) < end) {
            const ElfW(Nhdr) *note = (const void *)at;
            at += sizeof *note;
            if (note->n_namesz >= 3 && !memcmp(at, "Go", 3)) return true;
            at += (note->n_namesz + 3) / 4 * 4 + (note->n_descsz + 3) / 4 * 4;
        }
    }
    return false;
}

static int note_library(struct dl_phdr_info *object, size_t size, void *count) {
    if (++*(int *)count <= libraries_before || !current_log()) return 0;
    const char *name = object->dlpi_name;
    if (strchr(name, '/') && strcmp(name, library_path)) note_path(READ, AT_FDCWD, name);
    if (is_written_in_go(object))
        note_once(HIDDEN, basename(*name ? name : (const char *)getauxval(AT_EXECFN)));
    return 0;
}

/* The dynamic loader opens libraries without the C library, so they are noted once loaded. */
EXPORTED __attribute__((destructor)) void podreduce_note_libraries(void) {
    if (current_log()) dl_iterate_phdr(note_library, &(int){0});
}

static void use_log(const char *log, const char *library) {
    strncpy(library_path, library, PATH_MAX - 1);
    strncpy(log_path, log, PATH_MAX - 1);
    int low = open_log();
    log_descriptor = KERNEL(SYS_fcntl, low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR, 0);
    KERNEL(SYS_fstat, low, &log_status, 0, 0);
    KERNEL(SYS_close, low, 0, 0, 0);
    prepare_to_start_programs();
}

EXPORTED void podreduce_stop(void) {
    log_path[0] = '\0';
    KERNEL(SYS_close, log_descriptor, 0, 0, 0);
    log_descriptor = -1;
}

EXPORTED void podreduce_start(const char *log, const char *library) {
    podreduce_stop();
    memset(few, 0, sizeof few);
    seed += 1 << 8; /* so that each path is noted again */
    int loaded = 0;
    dl_iterate_phdr(note_library, &loaded);
    libraries_before = loaded;
    is_in_a_program = false;
    use_log(log, library);
}

EXPORTED void podreduce_pause(int depth) { pauses = depth; }

/* In a program that a traced process has started. */
__attribute__((constructor)) static void start_in_a_program(void) {
    int error = errno;
    const char *log = getenv(LOG_VARIABLE);
    Dl_info self;
    if (log && *log && dladdr(start_in_a_program, &self)) {
        is_in_a_program = true;
        use_log(log, self.dli_fname);
        note_always(STARTED, basename((const char *)getauxval(AT_EXECFN)));
        note_path(READ, AT_FDCWD, (const char *)getauxval(AT_EXECFN));
        char interpreter[PATH_MAX] = ""; /* that of a script's first line, or the program again */
        KERNEL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", interpreter, PATH_MAX - 1);
        note_path(READ, AT_FDCWD, interpreter);
        podreduce_note_libraries();
    }
    errno = error;
}
