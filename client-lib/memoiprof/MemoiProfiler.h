/* MemoiProf's interface over Millimon's memoization profiles, for code that Clava generates.
 *
 * Set options before the first mp_inc or mp_to_json; later ones are ignored. Those two are
 * thread-safe. Every function accepts a NULL profile, and leaves errno alone. */
#ifndef MILLIMON_MEMOI_PROFILER_H
#define MILLIMON_MEMOI_PROFILER_H

/* Generated code calls free and atexit. */
#include <stdlib.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mp_profile MemoiProf;

typedef enum { MP_FLOAT, MP_DOUBLE, MP_INT } CType;
typedef enum { MP_SAMPLING_RANDOM, MP_SAMPLING_FIXED, MP_SAMPLING_OFF } SamplingKind;
typedef enum { MP_PERIODIC_OFF, MP_PERIODIC_ON } PeriodicKind;
typedef enum { MP_CULLING_OFF, MP_CULLING_ON } CullingKind;
typedef enum { MP_APPROX_OFF, MP_APPROX_ON } ApproxKind;

/* Gives DIR/YYYYMMDD_HHMMSS_ID.json, in local time. The caller frees it. NULL: out of memory. */
char *mp_make_report_path(const char *dir, const char *id);

/* Takes a CType for each input, then for each output, and copies the strings. NULL: more than 16
 * of either, an unknown type, or out of memory. */
MemoiProf *mp_init(const char *sig, const char *id, const char *path, unsigned inputs,
                   unsigned outputs, ...);

/* Takes `count` strings, and copies them. */
void mp_set_call_sites(MemoiProf *profile, unsigned count, ...);

/* Zeroes the lowest `bits` bits of each input. */
void mp_set_approx(MemoiProf *profile, ApproxKind kind, unsigned bits);

/* Leaves out inputs with less than `ratio` of a file's calls: 0.01 is 1%. */
void mp_set_culling(MemoiProf *profile, CullingKind kind, float ratio);

/* Moves each `period` sampled calls to PATH.partN. */
void mp_set_periodic_reporting(MemoiProf *profile, PeriodicKind kind, int period);

/* Keeps 1 call in `rate`. */
void mp_set_sampling(MemoiProf *profile, SamplingKind kind, int rate);

/* Takes a pointer to each input, then to each output. */
void mp_inc(MemoiProf *profile, ...);

/* Writes PATH and PATH.index, and reports to the daemon. */
void mp_to_json(MemoiProf *profile);

/* Writes any calls since mp_to_json, frees the profile and returns NULL. */
MemoiProf *mp_destroy(MemoiProf *profile);

#ifdef __cplusplus
}
#endif

#endif
