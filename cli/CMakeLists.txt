pkg_check_modules(CURL REQUIRED IMPORTED_TARGET GLOBAL libcurl)
pkg_check_modules(CLI_CJSON REQUIRED IMPORTED_TARGET GLOBAL libcjson)

# What the subcommands share.
add_library(millimon_cli STATIC
  api.c daemon.c dashboard.c format.c job.c json.c launch.c summary.c text.c token.c usage.c)
target_link_libraries(millimon_cli
  PUBLIC PkgConfig::CLI_CJSON m PRIVATE PkgConfig::CURL millimon_proto)

# The target `millimon` is the library.
add_executable(millimon_command main.c url.c)
set_target_properties(millimon_command PROPERTIES OUTPUT_NAME millimon)
target_link_libraries(millimon_command PRIVATE millimon_cli)
install(TARGETS millimon_command)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/run/CMakeLists.txt)
  add_subdirectory(run)
  target_compile_definitions(millimon_command PRIVATE HAVE_RUN)
  target_link_libraries(millimon_command PRIVATE millimon_cli_run millimon_cli)
endif()
