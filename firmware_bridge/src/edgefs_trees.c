/* Decision trees and forests, at six bytes a split.
 *
 * A split is a threshold and two links. The threshold is an integer that orders as its float does, and its low bits
 * are the number of its feature. A link of 1 to 127 leads that many splits on, so every walk ends; a negative one is
 * the complement of a leaf. A forest's leaf is a class. A lone tree's is one of `detail` rows of votes.
 */
#include "edgefs_private.h"

#define SPLIT_BYTES 6

static uint32_t feature_mask(const edgefs_model *model)
{
    uint32_t mask = 0;
    while (mask + 1 < model->header.feature_count)
        mask = 2 * mask + 1;
    return mask;
}

bool edgefs_trees_valid(const edgefs_model *model, size_t size)
{
    const edgefs_header *header = &model->header;
    const uint8_t *sizes = model->parameters;
    uint32_t mask = feature_mask(model);
    int leaves = header->detail ? header->detail : header->class_count;
    size_t at = header->unit_count;
    if (!at || at > size || (header->detail && at > 1))
        return false;
    for (size_t tree = 0; tree < header->unit_count; tree++) {
        int left = sizes[tree];
        if (!left || (size_t)left * SPLIT_BYTES > size - at)
            return false;
        for (; left; left--, at += SPLIT_BYTES) {
            const int8_t *links = (const int8_t *)model->parameters + at + 4;
            if ((edgefs_u32(model->parameters + at) & mask) >= header->feature_count)
                return false;
            for (int side = 0; side < 2; side++)
                if (!links[side] || links[side] >= left || links[side] < -leaves)
                    return false;
        }
    }
    return size - at == (size_t)header->detail * header->class_count;
}

void edgefs_trees_score(const edgefs_model *model, edgefs_cell *z, edgefs_cell *scores)
{
    const edgefs_header *header = &model->header;
    const uint8_t *sizes = model->parameters, *end = sizes + header->unit_count, *root = end;
    uint32_t mask = feature_mask(model);
    bool lone = header->detail != 0;
    int link = 0;
    for (size_t index = 0; index < header->feature_count; index++)
        if (z[index].whole < 0)
            z[index].whole ^= INT32_MAX;
    do {
        const uint8_t *split = root;
        for (link = 0; link >= 0;) {
            split += SPLIT_BYTES * link;
            edgefs_cell threshold = {.bits = edgefs_u32(split)};
            link = z[threshold.bits & mask].whole > threshold.whole ? (int8_t)split[5] : (int8_t)split[4];
        }
        root += SPLIT_BYTES * *sizes++;
        if (lone)
            break;
        scores[~link].bits++;
    } while (sizes < end);
    for (size_t index = 0; index < header->class_count; index++)
        scores[index].real = (float)(lone ? root[(size_t)~link * header->class_count + index] : scores[index].bits);
}
