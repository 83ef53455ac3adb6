#include "arena.h"

#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define SMALL_SLAB_BYTES ((size_t)256 << 10)
#define MOST_SHARED_BYTES (SMALL_SLAB_BYTES / 8) /* anything larger gets a slab of its own */

struct Slab {
    Slab *next;
    size_t size;
    uint8_t data[];
};

static bool is_huge(size_t size) { return size && size % HUGE_PAGE_BYTES == 0; }

static void *map_aligned(size_t size) {
    uint8_t *mapped = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    size_t before = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    if (before) munmap(mapped, before);
    munmap(mapped + before + size, HUGE_PAGE_BYTES - before);
#ifdef MADV_HUGEPAGE
    madvise(mapped + before, size, MADV_HUGEPAGE);
#endif
    return mapped + before;
}

void *area_allocate(size_t size) {
    void *area = is_huge(size) ? map_aligned(size) : PyMem_RawCalloc(1, size);
    return area ? area : PyErr_NoMemory();
}

void area_free(void *area, size_t size) {
    if (is_huge(size)) munmap(area, size);
    else PyMem_RawFree(area);
}

static uint8_t *add_slab(Arena *arena, size_t size) {
    Slab *slab = area_allocate(size);
    if (!slab) return NULL;
    *slab = (Slab){arena->slabs, size};
    arena->slabs = slab;
    return slab->data;
}

void *arena_allocate(Arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    arena->used += size;
    if (size > arena->room) {
        if (size > MOST_SHARED_BYTES) return add_slab(arena, sizeof(Slab) + size + SLACK);
        size_t slab_size = arena->used < 8 * HUGE_PAGE_BYTES ? SMALL_SLAB_BYTES : HUGE_PAGE_BYTES;
        uint8_t *data = add_slab(arena, slab_size);
        if (!data) return NULL;
        arena->used += arena->room;
        arena->free = data;
        arena->room = slab_size - sizeof(Slab) - SLACK;
    }
    arena->free += size;
    arena->room -= size;
    return arena->free - size;
}

void arena_free(Arena *arena) {
    while (arena->slabs) {
        Slab *slab = arena->slabs;
        arena->slabs = slab->next;
        area_free(slab, slab->size);
    }
    *arena = (Arena){0};
}
