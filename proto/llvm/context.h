/* Calling contexts, which name functions like this: "[main:3.1 @ solve:2 @ step]". */
#ifndef PROTO_LLVM_CONTEXT_H
#define PROTO_LLVM_CONTEXT_H

/* Spells the callers' locations one way, so that equal contexts have equal names. The argument
 * starts with '[' and ends with ']'. The caller frees the result. */
char *profile_context_normalize(const char *context);

/* Frame by frame, outermost first: by name, then by location. */
int profile_context_compare(const char *left, const char *right);

#endif
