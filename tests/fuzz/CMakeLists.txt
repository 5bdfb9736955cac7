# Every test build compiles the targets, so that they keep up with the code. Only ./dev fuzz, which
# sets this option and uses Clang, links them.
option(MILLIMON_FUZZ "Link the libFuzzer targets" OFF)

add_library(fuzz_common STATIC fuzz.c)
target_link_libraries(fuzz_common PUBLIC millimond_model)

add_library(fuzz_routes STATIC routes.c)
target_link_libraries(fuzz_routes PUBLIC fuzz_common millimond_routes)

add_library(fuzz_machine OBJECT machine.c)
target_link_libraries(fuzz_machine PUBLIC fuzz_common millimon_cli millimon_proto millimond_ingest)
foreach(call access folder_make_for fopen kill open openat opendir process_vm_readv stat)
  target_link_options(fuzz_machine INTERFACE LINKER:--wrap=${call})
endforeach()

function(add_fuzzer name)
  if(MILLIMON_FUZZ)
    add_executable(${name} ${name}.c)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.c)
  endif()
  target_link_libraries(${name} PRIVATE fuzz_common ${ARGN})
endfunction()

add_fuzzer(fuzz_frames millimond_ingest)
add_fuzzer(fuzz_boards millimond_ingest)
add_fuzzer(fuzz_kept fuzz_routes)
add_fuzzer(fuzz_query millimond_http)
add_fuzzer(fuzz_profile millimon_profile)
add_fuzzer(fuzz_history fuzz_routes millimond_store)
add_fuzzer(fuzz_documents fuzz_machine fuzz_routes)
add_fuzzer(fuzz_messages fuzz_machine millimond_ccs)
target_link_options(fuzz_messages PRIVATE LINKER:--wrap=tree_scan,--wrap=tree_usage_sample)
if(DW_FOUND)
  add_fuzzer(fuzz_host fuzz_machine PkgConfig::DW)
  add_fuzzer(fuzz_mailbox fuzz_machine PkgConfig::DW)
endif()
