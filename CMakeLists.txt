cmake_minimum_required(VERSION 3.21)
project(millimon VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Monitoring for long native jobs, cheap enough to leave on")

option(MILLIMON_PROGRAMS "Build the programs as well as the library" ${PROJECT_IS_TOP_LEVEL})
option(MILLIMON_TESTS "Build the tests and benchmarks" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g" CACHE STRING "Assertions stay on" FORCE)
endif()

include(GNUInstallDirs)
set(CMAKE_C_STANDARD 11)
add_compile_definitions(_GNU_SOURCE MILLIMON_VERSION_STRING="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow)
include_directories(${PROJECT_SOURCE_DIR})

add_subdirectory(proto)
add_subdirectory(client-lib)
if(MILLIMON_PROGRAMS)
  find_package(PkgConfig REQUIRED)
  add_subdirectory(daemon)
endif()
if(MILLIMON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
