find_package(Threads REQUIRED)

add_executable(hello hello.c)
target_link_libraries(hello PRIVATE millimon::millimon)

add_executable(particles particles.c)
target_link_libraries(particles PRIVATE millimon::millimon Threads::Threads m)

# A sanitizer would find its faults first.
add_executable(ailing ailing.c)
target_compile_options(ailing PRIVATE -g -fno-sanitize=all)
target_link_options(ailing PRIVATE -fno-sanitize=all)
target_link_libraries(ailing PRIVATE Threads::Threads)

if(TARGET millimon_mpi)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(MPI_C_FOUND)
  add_executable(imbalance imbalance.c)
  target_link_libraries(imbalance PRIVATE millimon_mpi MPI::MPI_C)

  # The same program knowing nothing of Millimon, to try LD_PRELOAD on.
  add_executable(imbalance_plain imbalance.c)
  target_link_libraries(imbalance_plain PRIVATE MPI::MPI_C)
endif()
