/* /profile?format=llvm */
#ifndef HTTP_ROUTES_JOB_PROFILE_LLVM_H
#define HTTP_ROUTES_JOB_PROFILE_LLVM_H

#include "daemon/model/calltree/calltree_view.h"

/* Appends to `out`. Returns 0 or -EMSGSIZE. */
int profile_llvm_write(const struct calltree_view *view, size_t max_bytes, struct bytes *out);

#endif
