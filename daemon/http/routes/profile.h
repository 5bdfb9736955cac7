/* The text formats of /profile. Each appends to `out`, and returns 0 or -EMSGSIZE. */
#ifndef HTTP_ROUTES_PROFILE_H
#define HTTP_ROUTES_PROFILE_H

#include "daemon/model/calltree/calltree_view.h"

int write_folded(const struct calltree_view *view, size_t max_bytes, struct bytes *out);
int write_llvm(const struct calltree_view *view, size_t max_bytes, struct bytes *out);

#endif
