/* A file that stands in for a device's flash: two slots, then two records. */
#ifndef FLASH_H
#define FLASH_H

#include "edgefs_update.h"

typedef struct {
    uint8_t *bytes;
    uint32_t slot_bytes;
} flash;

/* Creates the file if need be. False if it cannot be used or was made for slots of another size. */
bool flash_open(flash *self, const char *path, uint32_t slot_bytes);
uint8_t *flash_area(const flash *self, int area);
bool flash_erase(flash *self, int area);
bool flash_write(flash *self, int area, uint32_t offset, const uint8_t *bytes, size_t size);

#endif
