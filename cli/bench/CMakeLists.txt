# The logic without I/O stands apart, for the unit tests.
add_library(millimon_cli_bench_logic STATIC statistics.c verdict.c)
target_link_libraries(millimon_cli_bench_logic PUBLIC m)

add_library(millimon_cli_bench STATIC
  ../commands/bench.c copy.c document.c instance.c interrupt.c region_timing.c process.c progress.c publish.c
  result.c scratch.c script.c session.c show.c suite.c failed_step.c)
target_link_libraries(millimon_cli_bench PUBLIC millimon_cli PRIVATE millimon_cli_bench_logic)
file(RELATIVE_PATH to_stopwatch ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/millimon)
target_compile_definitions(millimon_cli_bench PRIVATE STOPWATCH_FOLDER="${to_stopwatch}")

# Its size is the least peak memory that a command can show, so it has no sanitizer's runtime.
add_executable(millimon_stopwatch stopwatch.c ../observe/tree/parse.c ../observe/tree/procfs.c)
set_target_properties(millimon_stopwatch PROPERTIES OUTPUT_NAME millimon-stopwatch)
target_compile_options(millimon_stopwatch PRIVATE -fno-sanitize=all)
target_link_options(millimon_stopwatch PRIVATE -fno-sanitize=all)
add_dependencies(millimon_cli_bench millimon_stopwatch)
install(TARGETS millimon_stopwatch RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/millimon)
