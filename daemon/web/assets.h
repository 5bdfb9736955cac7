/* The files embedded at build time. CMakeLists.txt lists them. */
#ifndef WEB_ASSETS_H
#define WEB_ASSETS_H

#include <stddef.h>

struct asset {
    const char *path, *type;
    const char *data;
    size_t size;
};

extern const struct asset assets[];
extern const size_t asset_count;

#endif
