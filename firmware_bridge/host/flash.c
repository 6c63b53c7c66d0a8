#define _POSIX_C_SOURCE 200809L
#include "flash.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t offset_of(const flash *self, int area)
{
    size_t slots = area < EDGEFS_RECORD_A ? (size_t)area : 2;
    return slots * self->slot_bytes + ((size_t)area - slots) * EDGEFS_RECORD_BYTES;
}

bool flash_open(flash *self, const char *path, uint32_t slot_bytes)
{
    self->slot_bytes = slot_bytes;
    off_t size = (off_t)offset_of(self, EDGEFS_AREAS);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (file < 0)
        return false;
    off_t found = lseek(file, 0, SEEK_END);
    self->bytes = MAP_FAILED;
    if (found == size || (found == 0 && !ftruncate(file, size)))
        self->bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return self->bytes != MAP_FAILED;
}

uint8_t *flash_area(const flash *self, int area)
{
    return self->bytes + offset_of(self, area);
}

bool flash_erase(flash *self, int area)
{
    memset(flash_area(self, area), 0xFF, offset_of(self, area + 1) - offset_of(self, area));
    return !msync(self->bytes, offset_of(self, EDGEFS_AREAS), MS_SYNC);
}

bool flash_write(flash *self, int area, uint32_t offset, const uint8_t *bytes, size_t size)
{
    memcpy(flash_area(self, area) + offset, bytes, size);
    return !msync(self->bytes, offset_of(self, EDGEFS_AREAS), MS_SYNC);
}
