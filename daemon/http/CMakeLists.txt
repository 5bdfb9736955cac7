pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

# Text in and out, with no server behind it: what the unit tests and fuzzers link.
add_library(millimond_http_text STATIC ../../common/csv.c ../../common/decimal.c server/host.c encode/query.c encode/target.c)
target_link_libraries(millimond_http_text PUBLIC millimond_model)

add_library(millimond_http STATIC
  server/access.c server/acceptor.c server/answer.c server/http.c encode/json.c server/recent.c encode/reply.c server/request.c routes/routes.c server/server.c
  routes/assets.c routes/benchmarks.c
  routes/bins.c routes/events.c routes/fields.c routes/jobs.c routes/regions.c
  routes/report.c routes/status.c routes/summary.c routes/threads.c routes/metrics.c
  routes/memo.c routes/profile.c routes/profile_folded.c routes/profile_llvm.c
  routes/report_perfmonmt.c routes/usage.c)
target_link_libraries(millimond_http
  PUBLIC millimond_store millimond_model PkgConfig::UV
  PRIVATE millimond_http_text millimond_web millimon_profile
          PkgConfig::MICROHTTPD PkgConfig::CJSON m)
