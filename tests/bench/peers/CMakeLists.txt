# Only `./dev bench` builds these, after it has installed their libraries.
add_executable(bench_mmv mmv.c)
target_link_libraries(bench_mmv PRIVATE bench_compare pcp_mmv pcp)

add_executable(bench_lttng lttng.c)
target_link_libraries(bench_lttng PRIVATE bench_compare lttng-ust lttng-ust-common)

add_executable(bench_static_http static_http.c)
target_link_libraries(bench_static_http PRIVATE microhttpd)

add_custom_target(bench_peers DEPENDS bench_mmv bench_lttng bench_static_http)
