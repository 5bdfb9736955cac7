add_library(bench_compare STATIC compare.c pairs.c)
target_link_libraries(bench_compare PUBLIC millimon::millimon -pthread)

foreach(name bench_region bench_disabled bench_event bench_memo)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE bench_compare)
endforeach()

add_subdirectory(../peers peers EXCLUDE_FROM_ALL)
