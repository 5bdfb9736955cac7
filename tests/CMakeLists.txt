find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_subdirectory(unit/client)
add_subdirectory(bench/client)
if(MILLIMON_PROGRAMS)
  add_subdirectory(unit/daemon)
  add_subdirectory(e2e/programs)
endif()
