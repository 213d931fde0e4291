#include "base/map.h"

#include "base/hash.h"
#include "base/memory.h"

static struct map_entry *find(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = (hash_number(key) >> 32) & mask;
    while (map->entries[index].value != 0 && map->entries[index].key != key)
        index = (index + 1) & mask;
    return &map->entries[index];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value != 0)
            *find(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? find(map, key)->value : 0;
}

uint64_t *map_slot(struct map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_entry *entry = find(map, key);
    if (entry->value == 0) {
        entry->key = key;
        map->count++;
    }
    return &entry->value;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
