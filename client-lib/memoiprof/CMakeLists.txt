# Code generated for MemoiProf includes "MemoiProfiler.h" and links `mp`. Both go in folders of their
# own, so that a real MemoiProf in the same prefix stays the default. The library is an archive, so
# that a program needs no search path for it at run time.
add_library(millimon_mp STATIC mp.c)
target_link_libraries(millimon_mp PUBLIC millimon::millimon)
target_include_directories(millimon_mp INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/millimon/memoiprof>)
target_compile_options(millimon_mp PRIVATE -fno-lto)
set_target_properties(millimon_mp PROPERTIES
  OUTPUT_NAME mp EXPORT_NAME mp POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
add_library(millimon::mp ALIAS millimon_mp)

install(TARGETS millimon_mp EXPORT millimon-targets
        ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/millimon/memoiprof)
install(FILES MemoiProfiler.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millimon/memoiprof)
configure_file(millimon-mp.pc.in millimon-mp.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/millimon-mp.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
