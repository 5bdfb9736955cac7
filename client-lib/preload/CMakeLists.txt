if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(STATUS "Neither x86-64 nor AArch64: leaving out the timer sampler")
  return()
endif()
add_library(millimon_sampler MODULE post.c preload.c walk.c)
# It enters any program, so it needs no sanitizer's runtime. Lazy binding would run the dynamic
# linker inside the signal handler.
target_compile_options(millimon_sampler PRIVATE -fno-sanitize=all)
target_link_options(millimon_sampler PRIVATE -fno-sanitize=all -Wl,-z,now)
target_link_libraries(millimon_sampler PRIVATE ${system_libraries})
set_target_properties(millimon_sampler PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS millimon_sampler LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/millimon)
