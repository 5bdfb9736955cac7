# Every test build compiles the targets, so that they keep up with the code. Only ./dev fuzz, which
# sets this option and uses Clang, links them.
option(MILLIMON_FUZZ "Link the libFuzzer targets" OFF)

add_library(fuzz_common STATIC fuzz.c)
target_link_libraries(fuzz_common PUBLIC millimond_model)

function(add_fuzzer name library)
  if(MILLIMON_FUZZ)
    add_executable(${name} ${name}.c)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.c)
  endif()
  target_link_libraries(${name} PRIVATE fuzz_common ${library})
endfunction()

add_fuzzer(fuzz_frames millimond_ingest)
add_fuzzer(fuzz_boards millimond_ingest)
add_fuzzer(fuzz_kept millimond_routes)
add_fuzzer(fuzz_query millimond_http)
add_fuzzer(fuzz_profile millimon_profile)
