pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

# Text in and out, with no server behind it: what the unit tests and fuzzers link.
add_library(millimond_http_text STATIC ../../common/csv.c ../../common/decimal.c host.c query.c target.c)
target_link_libraries(millimond_http_text PUBLIC millimond_model)

add_library(millimond_http STATIC
  access.c acceptor.c answer.c http.c json.c recent.c reply.c request.c routes.c server.c
  resources/assets.c resources/benchmarks.c
  resources/bins.c resources/events.c resources/fields.c resources/jobs.c resources/regions.c
  resources/report.c resources/status.c resources/summary.c resources/threads.c resources/metrics.c
  resources/memo.c resources/profile.c resources/profile_folded.c resources/profile_llvm.c
  resources/report_perfmonmt.c resources/usage.c)
target_link_libraries(millimond_http
  PUBLIC millimond_store millimond_model PkgConfig::UV
  PRIVATE millimond_http_text millimond_web millimon_profile
          PkgConfig::MICROHTTPD PkgConfig::CJSON m)
