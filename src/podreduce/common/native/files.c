/* The C library's functions that take a path, and getenv. Each has its own wrapper, because the
 * library's calls to its own functions cannot be intercepted. */
#include "tracer.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

extern char **environ;

#define TRACE(name, note)     \
    WRAPPER(name) {           \
        note;                 \
        return FORWARD(name); \
    }

#define HERE(event, path) note_path(event, AT_FDCWD, (const char *)(path))
#define IN(folder, event, path) note_path(event, folder, (const char *)(path))

static void note_open(int folder, long path, int flags) {
    if ((flags & O_TMPFILE) == O_TMPFILE) return;
    if (flags & O_TRUNC) return IN(folder, REPLACED, path);
    if (flags & O_CREAT) IN(folder, CREATED, path);
    if ((flags & O_ACCMODE) != O_WRONLY) IN(folder, flags & O_PATH ? EXAMINED : READ, path);
}

static void note_fopen(long path, long mode) {
    const char *letters = (const char *)mode;
    int flags = *letters == 'w' ? O_TRUNC : *letters == 'a' ? O_CREAT | O_WRONLY : O_RDONLY;
    note_open(AT_FDCWD, path, strchr(letters, '+') ? flags & ~O_WRONLY : flags);
}

TRACE(open, note_open(AT_FDCWD, a, b))
TRACE(open64, note_open(AT_FDCWD, a, b))
TRACE(__open_2, note_open(AT_FDCWD, a, b))
TRACE(__open64_2, note_open(AT_FDCWD, a, b))
TRACE(openat, note_open(a, b, c))
TRACE(openat64, note_open(a, b, c))
TRACE(__openat_2, note_open(a, b, c))
TRACE(__openat64_2, note_open(a, b, c))
TRACE(fopen, note_fopen(a, b))
TRACE(fopen64, note_fopen(a, b))
TRACE(freopen, note_fopen(a, b))
TRACE(freopen64, note_fopen(a, b))

TRACE(stat, HERE(EXAMINED, a))
TRACE(stat64, HERE(EXAMINED, a))
TRACE(lstat, HERE(EXAMINED, a))
TRACE(lstat64, HERE(EXAMINED, a))
TRACE(fstatat, IN(a, EXAMINED, b))
TRACE(fstatat64, IN(a, EXAMINED, b))
TRACE(statx, IN(a, EXAMINED, b))
TRACE(access, HERE(EXAMINED, a))
TRACE(eaccess, HERE(EXAMINED, a))
TRACE(euidaccess, HERE(EXAMINED, a))
TRACE(faccessat, IN(a, EXAMINED, b))
TRACE(getxattr, HERE(EXAMINED, a))
TRACE(listxattr, HERE(EXAMINED, a))

/* Wheels that were built for an old glibc call these, which dlsym may not find in a new one. */
#define OLD_STAT(name, folder, path, status, flags)                                \
    WRAPPER(name) {                                                                \
        IN(folder, EXAMINED, path);                                                \
        return REAL("syscall")(SYS_newfstatat, folder, path, status, flags, 0, 0); \
    }
OLD_STAT(__xstat, AT_FDCWD, b, c, 0)
OLD_STAT(__xstat64, AT_FDCWD, b, c, 0)
OLD_STAT(__lxstat, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
OLD_STAT(__lxstat64, AT_FDCWD, b, c, AT_SYMLINK_NOFOLLOW)
OLD_STAT(__fxstatat, b, c, d, e)
OLD_STAT(__fxstatat64, b, c, d, e)

TRACE(readlink, HERE(RESOLVED, a))
TRACE(readlinkat, IN(a, RESOLVED, b))
TRACE(realpath, HERE(RESOLVED, a))
TRACE(__realpath_chk, HERE(RESOLVED, a))
TRACE(canonicalize_file_name, HERE(RESOLVED, a))

/* Only a pattern whose wildcards are all in its last name lists one known folder. */
static void note_glob(const char *pattern) {
    size_t plain = strcspn(pattern, "*?[{");
    if (!pattern[plain]) return HERE(EXAMINED, pattern);
    if (strchr(pattern + plain, '/') || plain >= PATH_MAX - 1)
        return note_once(HIDDEN, "the C library's glob");
    char folder[PATH_MAX];
    while (plain && pattern[plain - 1] != '/') plain--;
    strcpy(mempcpy(folder, pattern, plain), ".");
    HERE(LISTED, folder);
}

TRACE(opendir, HERE(LISTED, a))
TRACE(fdopendir, IN(a, LISTED, "."))
TRACE(scandir, HERE(LISTED, a))
TRACE(scandir64, HERE(LISTED, a))
TRACE(scandirat, IN(a, LISTED, b))
TRACE(scandirat64, IN(a, LISTED, b))
TRACE(glob, note_glob((const char *)a))
TRACE(glob64, note_glob((const char *)a))
TRACE(ftw, note_once(HIDDEN, "the C library's ftw"))
TRACE(ftw64, note_once(HIDDEN, "the C library's ftw"))
TRACE(nftw, note_once(HIDDEN, "the C library's nftw"))
TRACE(nftw64, note_once(HIDDEN, "the C library's nftw"))
TRACE(fts_open, note_once(HIDDEN, "the C library's fts"))
TRACE(fts64_open, note_once(HIDDEN, "the C library's fts"))

/* A new name for a file is a way to read it, so the old one counts. */
static void note_new_name(int folder, long path, int new_folder, long new_path) {
    IN(folder, READ, path);
    IN(new_folder, REPLACED, new_path);
}

TRACE(creat, HERE(REPLACED, a))
TRACE(creat64, HERE(REPLACED, a))
TRACE(mkdir, HERE(CREATED, a))
TRACE(mkdirat, IN(a, CREATED, b))
TRACE(rename, note_new_name(AT_FDCWD, a, AT_FDCWD, b))
TRACE(renameat, note_new_name(a, b, c, d))
TRACE(renameat2, note_new_name(a, b, c, d))
TRACE(link, note_new_name(AT_FDCWD, a, AT_FDCWD, b))
TRACE(linkat, note_new_name(a, b, c, d))

/* What is read through a link that the task has made is the link's target. */
static void note_symlink(long target, int folder, long path) {
    if (*(const char *)target == '/') HERE(EXAMINED, target);
    IN(folder, CREATED, path);
}

TRACE(symlink, note_symlink(a, AT_FDCWD, b))
TRACE(symlinkat, note_symlink(a, b, c))

/* These choose the name themselves, so it is known only afterwards. */
#define TRACE_TEMPORARY(name)        \
    WRAPPER(name) {                  \
        long result = FORWARD(name); \
        HERE(REPLACED, a);           \
        return result;               \
    }
TRACE_TEMPORARY(mkdtemp)
TRACE_TEMPORARY(mkstemp)
TRACE_TEMPORARY(mkstemp64)
TRACE_TEMPORARY(mkstemps)
TRACE_TEMPORARY(mkstemps64)
TRACE_TEMPORARY(mkostemp)
TRACE_TEMPORARY(mkostemp64)
TRACE_TEMPORARY(mkostemps)
TRACE_TEMPORARY(mkostemps64)

/* Rust's and Node's libraries make some of these calls by number. */
EXPORTED long traced_syscall(long, long, long, long, long, long, long) __asm__("syscall");
long traced_syscall(long number, long a, long b, long c, long d, long e, long f) {
    switch (number) {
#ifdef SYS_open
    case SYS_open: note_open(AT_FDCWD, a, b); break;
#endif
#ifdef SYS_openat2
    case SYS_openat2: note_open(a, b, c ? *(uint64_t *)c : 0); break;
#endif
    case SYS_openat: note_open(a, b, c); break;
    case SYS_statx:
    case SYS_newfstatat: IN(a, EXAMINED, b); break;
    case SYS_getdents64: IN(a, LISTED, "."); break;
    }
    return REAL("syscall")(number, a, b, c, d, e, f);
}

/* Allocators call this while they start, when it is too early to look up the real function. */
EXPORTED char *getenv(const char *name) {
    note_once(VARIABLE, name);
    size_t length = strlen(name);
    for (char **each = environ; each && *each; each++)
        if (!strncmp(*each, name, length) && (*each)[length] == '=') return *each + length + 1;
    return NULL;
}

/* dlopen searches the run path of its caller, so this must be a tail call, which leaves the return
 * address as it is. That is why the library is always built with optimization. */
EXPORTED void *traced_dlopen(const char *path, int flags) __asm__("dlopen");
void *traced_dlopen(const char *path, int flags) {
    if (path && strchr(path, '/')) HERE(READ, path);
    return ((void *(*)(const char *, int))(void *)REAL("dlopen"))(path, flags);
}
