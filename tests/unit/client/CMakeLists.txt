# For the few checks that qemu-user cannot answer as the kernel would.
add_compile_definitions(EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)

function(client_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "THREADS" "" "")
  add_executable(test_client_${name} test_${name}.c ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(test_client_${name} PRIVATE millimon_objects millimon_proto PkgConfig::CMOCKA)
  add_test(NAME client_${name} COMMAND test_client_${name})
  set_tests_properties(client_${name} PROPERTIES TIMEOUT 120)
  if(arg_THREADS)
    set_tests_properties(client_${name} PROPERTIES LABELS threads)
  endif()
endfunction()

client_test(recorder)
client_test(clock)
client_test(rationing)
client_test(naming)
client_test(journal THREADS)
client_test(stream child.c THREADS)
client_test(concurrency child.c THREADS)
client_test(host child.c)
client_test(memo child.c ${PROJECT_SOURCE_DIR}/client-lib/memoiprof/mp.c THREADS)
target_link_options(test_client_memo PRIVATE LINKER:--wrap=getcwd)
target_link_libraries(test_client_memo PRIVATE m)

# A host that does not link the library itself loads and unloads a plugin that does.
add_executable(plugin_host plugin_host.c)
target_link_libraries(plugin_host PRIVATE -pthread ${CMAKE_DL_LIBS})
foreach(kind static shared)
  add_library(plugin_${kind} MODULE plugin.c)
  target_link_libraries(plugin_${kind} PRIVATE millimon_${kind})
endforeach()
add_test(NAME client_plugins
         COMMAND plugin_host $<TARGET_FILE:plugin_static> $<TARGET_FILE:plugin_shared>)

add_executable(header_c header.c)
target_link_libraries(header_c PRIVATE millimon::static)
set_target_properties(header_c PROPERTIES C_EXTENSIONS OFF)
target_compile_options(header_c PRIVATE -Wpedantic -Wconversion -Werror)
add_test(NAME client_header_c COMMAND header_c)
set(program_tests client_plugins client_header_c)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER)
  # Compiled only: the C compiler's sanitizer flags are not set for C++, so it could not be linked.
  add_test(NAME client_header_cxx
           COMMAND ${CMAKE_CXX_COMPILER} -x c++ -std=c++11 -fsyntax-only -Wall -Wextra -Wpedantic
                   -Wshadow -Wold-style-cast -Werror -I${PROJECT_SOURCE_DIR}/client-lib/include
                   ${CMAKE_CURRENT_SOURCE_DIR}/header.c)
else()
  message(STATUS "No C++ compiler: the header is tested as C only")
endif()

# LeakSanitizer guesses the extent of a plugin's thread-local block, and can crash on its guess.
set_tests_properties(${program_tests} PROPERTIES
  TIMEOUT 60 ENVIRONMENT "MILLIMON_SOCKET=/dev/null/none;ASAN_OPTIONS=intercept_tls_get_addr=0")
