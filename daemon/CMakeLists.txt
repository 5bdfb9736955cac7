pkg_check_modules(UV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

add_library(millimond_log STATIC log.c)

add_library(millimond_model STATIC
  ../common/alloc.c model/format/benchmark.c ../common/bytes.c model/events/chunk.c model/jobs/by_identity.c model/events/digest.c
  model/events/column.c model/events/event.c model/events/batch.c
  model/events/events.c model/events/query.c model/jobs/fold.c model/jobs/job.c model/jobs/join.c model/jobs/model.c
  model/jobs/by_name.c model/timeline/annotations.c model/jobs/diagnostics.c model/events/rollup.c
  model/timeline/phases.c model/jobs/record.c model/calltree/region.c model/jobs/region_table.c model/format/save.c model/timeline/series.c
  model/jobs/busy.c model/timeline/queued_bins.c model/jobs/watermark.c model/findings/forecast.c model/jobs/summary.c
  ../common/intern.c model/jobs/memos.c model/calltree/stack_groups.c model/calltree/stacks.c model/calltree/stacks_save.c
  model/findings/scrape.c ../common/text.c model/timeline/tier.c model/metrics/usage.c)
set_source_files_properties(model/events/column.c model/events/digest.c PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
target_include_directories(millimond_model SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(millimond_model PUBLIC millimon_growth PkgConfig::XXHASH m)

add_library(millimond_ingest STATIC
  ingest/boards/boards.c ingest/boards/busy.c ingest/boards/journal.c ingest/boards/regions.c
  ingest/socket/client.c ingest/socket/connection.c ingest/frames/decoder.c ingest/socket/exit_watch.c ingest/socket/ingest.c
  ingest/boards/mapping.c ingest/frames/measurements.c ingest/frames/memos.c ingest/frames/samples.c ingest/socket/uploads.c
  ingest/socket/arrivals.c ingest/frames/events.c ingest/socket/scan.c ingest/socket/users.c)
target_link_libraries(millimond_ingest PUBLIC millimond_model millimond_log PkgConfig::UV)

add_library(millimond_store STATIC
  store/batch.c store/benchmarks.c store/collect.c store/commit.c store/database.c store/evict.c
  store/fetch.c store/find.c store/load.c store/retention.c store/schema.c store/store.c
  store/tasks.c store/wal_writer.c)
target_link_libraries(millimond_store
  PUBLIC millimond_model millimond_log PkgConfig::UV PkgConfig::SQLITE)

add_library(millimond_ccs STATIC ccs/ccs.c ccs/handlers.c)
target_link_libraries(millimond_ccs PUBLIC millimond_model PkgConfig::UV)

add_subdirectory(web)
add_subdirectory(http)

add_executable(millimond files.c listeners.c main.c options.c service.c timeline.c)
target_link_libraries(millimond
  PRIVATE millimond_ccs millimond_http millimond_ingest millimond_store millimon_proto)
install(TARGETS millimond)

pkg_check_modules(SYSTEMD IMPORTED_TARGET libsystemd)
if(SYSTEMD_FOUND)
  target_compile_definitions(millimond PRIVATE HAVE_SYSTEMD)
  target_link_libraries(millimond PRIVATE PkgConfig::SYSTEMD)
else()
  message(STATUS "No libsystemd: leaving out socket activation, readiness and the watchdog")
endif()
