/* Classes and channels by name. The blob holds the classes' names, then each channel's, followed by its words. */
#include "edgefs_private.h"

static const char *skip(const char *name, size_t count)
{
    while (count)
        count -= !*name++;
    return name;
}

const char *edgefs_class_name(const edgefs_model *model, int class_index)
{
    if (class_index < 0 || class_index >= model->header.class_count)
        return NULL;
    return skip((const char *)model->names, (size_t)class_index);
}

const char *edgefs_channel_name(const edgefs_model *model, int channel)
{
    if (channel < 0 || channel >= model->header.channel_count)
        return NULL;
    size_t before = model->header.class_count;
    while (channel--) {
        edgefs_channel earlier;
        edgefs_read_channel(model, (size_t)channel, &earlier);
        before += 1u + earlier.state_count;
    }
    return skip((const char *)model->names, before);
}

int edgefs_find_channel(const edgefs_model *model, const char *name)
{
    int found = EDGEFS_NONE, endings = 0;
    for (int channel = 0; channel < model->header.channel_count; channel++) {
        const char *path = edgefs_channel_name(model, channel);
        for (const char *part = path; *part; part++) {
            if ((part != path && part[-1] != '/') || !edgefs_same(part, name, SIZE_MAX, true))
                continue;
            if (part == path)
                return channel;
            found = channel;
            endings++;
        }
    }
    return endings == 1 ? found : EDGEFS_NONE;
}

float edgefs_channel_period_us(const edgefs_model *model, int channel)
{
    edgefs_channel record = {0};
    if (channel >= 0 && channel < model->header.channel_count)
        edgefs_read_channel(model, (size_t)channel, &record);
    return record.period_us;
}

static bool is_one_of(const char *word, const char *lower_case_list)
{
    for (const char *known = lower_case_list; *known; known = skip(known, 1)) {
        size_t same = 0;
        while (known[same] && (word[same] | ('a' - 'A')) == known[same])
            same++;
        if (!known[same] && !word[same])
            return true;
    }
    return false;
}

double edgefs_word_value(const edgefs_model *model, int channel, const char *word)
{
    edgefs_channel record;
    const char *state = edgefs_channel_name(model, channel);
    if (!state || !*word || is_one_of(word, "unavailable\0unknown\0none\0null\0"))
        return (double)NAN;
    edgefs_read_channel(model, (size_t)channel, &record);
    /* The gateway reads a switch position as a number. */
    bool on = is_one_of(word, "on\0true\0"), off = is_one_of(word, "off\0false\0");
    if (!record.state_count)
        return on || off ? (double)on : (double)NAN;
    for (int index = 0; index < record.state_count; index++) {
        state = skip(state, 1);
        if (edgefs_same(state, on ? "1" : off ? "0" : word, SIZE_MAX, true))
            return index;
    }
    return -1;
}
