option(MILLIMON_MPI "Build libmillimon_mpi where MPI is found" ON)
if(NOT MILLIMON_MPI)
  return()
endif()
find_package(MPI 3.0 QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "MPI 3 not found: leaving out libmillimon_mpi")
  return()
endif()

add_library(millimon_mpi SHARED waits.c)
target_link_libraries(millimon_mpi PUBLIC millimon::millimon MPI::MPI_C)
# A preloaded library has to find libmillimon and its MPI with no help from the program.
set_target_properties(millimon_mpi PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS millimon_mpi)
