/* Memory for a table. Large areas are huge pages where the system has them: a table is read all
   over, so with small pages most of its time would go on translating addresses. */
#pragma once

#include "wire.h"

typedef struct Slab Slab;

/* Many small allocations that are freed together. Each may be read SLACK bytes past its end. */
typedef struct {
    Slab *slabs;
    uint8_t *free;
    size_t room, used;
} Arena;

void *arena_allocate(Arena *arena, size_t size);
void arena_free(Arena *arena);

void *area_allocate(size_t size); /* of zeros */
void area_free(void *area, size_t size);
