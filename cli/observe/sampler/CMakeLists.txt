pkg_check_modules(DW IMPORTED_TARGET GLOBAL libdw libelf)
if(NOT DW_FOUND)
  message(STATUS "No libdw: leaving out millimon run --sample")
  target_sources(millimon_cli_run PRIVATE absent.c)
  return()
endif()

target_sources(millimon_cli_run PRIVATE attach.c calls.c collector.c hints.c labels.c maps.c
  modules.c perf.c ranges.c resolver.c rules.c sampler.c spaces.c stacks.c symbols.c
  timer.c unwind.c)
file(RELATIVE_PATH to_preload
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/millimon)
target_compile_definitions(millimon_cli_run PRIVATE PRELOAD_FOLDER="${to_preload}")
target_link_libraries(millimon_cli_run PRIVATE PkgConfig::DW)

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(STATUS "Neither x86-64 nor AArch64: leaving out the timer sampler")
  return()
endif()
add_library(millimon_sampler MODULE ../../../client-lib/preload/maps.c ../../../client-lib/preload/post.c ../../../client-lib/preload/preload.c ../../../client-lib/preload/walk.c)
# It enters any program, so it needs no sanitizer's runtime. Lazy binding would run the dynamic
# linker inside the signal handler.
target_compile_options(millimon_sampler PRIVATE -fno-sanitize=all)
target_link_options(millimon_sampler PRIVATE -fno-sanitize=all -Wl,-z,now)
target_link_libraries(millimon_sampler PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(millimon_sampler PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_dependencies(millimon_cli_run millimon_sampler)
install(TARGETS millimon_sampler LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/millimon)
