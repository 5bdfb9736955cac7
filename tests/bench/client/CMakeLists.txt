foreach(name bench_region bench_event bench_memo)
  add_executable(${name} ${name}.c compare.c)
  target_link_libraries(${name} PRIVATE millimon::millimon -pthread)
endforeach()
