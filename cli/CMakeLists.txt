pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl)
pkg_check_modules(CLI_CJSON REQUIRED IMPORTED_TARGET GLOBAL libcjson)
find_package(Threads REQUIRED)

# What the subcommands share.
add_library(millimon_cli STATIC
  client/api.c client/daemon.c client/dashboard.c ../common/demangle.c files/atomic_file.c terminal/format.c client/job.c client/json.c client/launch.c files/output.c terminal/page.c
  terminal/ranking.c report/summary.c terminal/text.c client/token.c terminal/usage.c)
target_link_libraries(millimon_cli
  PUBLIC PkgConfig::CLI_CJSON m PRIVATE PkgConfig::CURL millimon_proto Threads::Threads
  ${CMAKE_DL_LIBS})

add_library(millimon_cli_report STATIC
  report/activity.c report/costs.c report/ending.c report/growth.c report/leaks.c report/report.c
  report/balance.c report/merge.c report/merge_regions.c report/samples.c report/saved.c
  report/folders.c)
target_link_libraries(millimon_cli_report PUBLIC millimon_cli millimon_growth)

add_subdirectory(bench)
add_subdirectory(export)
add_subdirectory(profile)
add_subdirectory(observe)
add_subdirectory(observe/sampler)

# The target `millimon` is the library.
add_executable(millimon_command commands/main.c commands/doctor.c commands/jobs.c commands/url.c commands/report.c
  commands/top.c top/refresh.c top/strip.c top/view.c)
set_target_properties(millimon_command PROPERTIES OUTPUT_NAME millimon)
target_link_libraries(millimon_command PRIVATE millimon_cli_run millimon_cli_report)
target_link_libraries(millimon_command PRIVATE millimon_cli_profile millimon_cli_bench
  millimon_cli_export)
install(TARGETS millimon_command)
install(FILES completion.sh RENAME millimon
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

pkg_check_modules(CURSES ncursesw)
if(CURSES_FOUND)
  target_sources(millimon_command PRIVATE top/screen.c)
  target_compile_definitions(millimon_command PRIVATE HAVE_CURSES)
  # Not its compiler flags, whose feature macros would apply to every file.
  target_include_directories(millimon_command SYSTEM PRIVATE ${CURSES_INCLUDE_DIRS})
  target_link_libraries(millimon_command PRIVATE ${CURSES_LINK_LIBRARIES})
else()
  message(STATUS "No ncursesw: leaving out millimon top")
endif()
