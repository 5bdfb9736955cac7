find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/plugin[^/]*$")
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(e2e_${name} ${source})
  set_target_properties(e2e_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(e2e_${name} PRIVATE millimon::millimon Threads::Threads)
endforeach()
target_link_libraries(e2e_memoize PRIVATE millimon::mp)

# The host must not link the library, or unloading the plugin would prove nothing.
add_executable(e2e_plugin_host plugin_host.c)
target_link_libraries(e2e_plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_library(e2e_plugin_shared MODULE plugin.c)
target_link_libraries(e2e_plugin_shared PRIVATE millimon::millimon)
add_library(e2e_plugin_static MODULE plugin.c)
target_link_libraries(e2e_plugin_static PRIVATE millimon::static)
set_target_properties(e2e_plugin_shared e2e_plugin_static PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# They are loaded ahead of any sanitizer's runtime, so they must not need one.
foreach(name dawdler emptier faults)
  add_library(e2e_${name} MODULE shims/${name}.c)
  target_include_directories(e2e_${name} SYSTEM PRIVATE ${SQLITE_INCLUDE_DIRS})
  target_link_libraries(e2e_${name} PRIVATE ${CMAKE_DL_LIBS})
  target_compile_options(e2e_${name} PRIVATE -fno-sanitize=all)
  target_link_options(e2e_${name} PRIVATE -fno-sanitize=all)
  set_target_properties(e2e_${name} PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()

add_library(e2e_nvml MODULE shims/nvml.c)
set_target_properties(e2e_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/nvml)

# Its memory must be known, so it has no sanitizer's.
add_executable(e2e_actor plain/actor.c)
target_compile_options(e2e_actor PRIVATE -fno-sanitize=all)
target_link_options(e2e_actor PRIVATE -fno-sanitize=all)
target_link_libraries(e2e_actor PRIVATE Threads::Threads)
set_target_properties(e2e_actor PROPERTIES OUTPUT_NAME actor)
