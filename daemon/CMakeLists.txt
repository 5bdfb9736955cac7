pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

add_library(millimond_log STATIC log.c)

add_library(millimond_model STATIC
  model/alloc.c model/bytes.c model/chunk.c model/claims.c model/digest.c model/event.c
  model/events.c model/events_query.c model/fold.c model/job.c model/model.c model/notes.c
  model/phases.c model/record.c model/region.c model/region_table.c model/save.c model/series.c
  model/summary.c model/text.c model/tier.c model/usage.c)
target_include_directories(millimond_model SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(millimond_model PUBLIC PkgConfig::XXHASH m)
