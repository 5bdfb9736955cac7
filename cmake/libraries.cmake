# What the programs are built with, and the least version of each. docs/platforms.md lists them too.
find_package(PkgConfig REQUIRED)

# Says what is wrong with a library. That ends the run, unless a part can be left out instead.
function(lack name least found part)
  set(problem "it was not found")
  if(found)
    set(problem "the one found is ${found}")
  endif()
  if(part)
    message(STATUS "Leaving out ${part}: that needs ${name} ${least} or later, and ${problem}")
  else()
    message(SEND_ERROR "Millimon needs ${name} ${least} or later, and ${problem}. Install its "
                       "development files, or add their prefix to CMAKE_PREFIX_PATH.")
  endif()
endfunction()

# Defines PkgConfig::KEY and KEY_FOUND. What follows the version is the part that needs the library,
# if the rest can do without.
macro(need_library key name least)
  pkg_check_modules(${key} QUIET IMPORTED_TARGET GLOBAL ${name}>=${least})
  if(NOT ${key}_FOUND)
    pkg_check_modules(${key}_ANY QUIET ${name})
    lack(${name} ${least} "${${key}_ANY_VERSION}" "${ARGN}")
  endif()
endmacro()

# For a library whose header has the version, in the macros that match. Defines KEY_INCLUDE_DIR.
function(need_header key name least macros)
  find_path(${key}_INCLUDE_DIR ${name}.h HINTS ${XXHASH_INCLUDE_DIRS} ${CJSON_INCLUDE_DIRS}
            PATHS ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
  set(version "")
  if(EXISTS ${${key}_INCLUDE_DIR}/${name}.h)
    file(STRINGS ${${key}_INCLUDE_DIR}/${name}.h definitions REGEX "^#define ${macros} ")
    string(REGEX MATCHALL "[0-9]+" numbers "${definitions}")
    list(JOIN numbers . version)
  endif()
  if(NOT version VERSION_GREATER_EQUAL least)
    unset(${key}_INCLUDE_DIR CACHE) # so that the next run looks again
    lack(${name} ${least} "${version}" "")
  endif()
endfunction()

need_library(CJSON libcjson 1.7.13)
need_library(CURL libcurl 7.61)
need_library(GNUTLS gnutls 3.0)
need_library(MICROHTTPD libmicrohttpd 0.9.59)
need_library(SQLITE sqlite3 3.26)
need_library(UV libuv 1.41)
need_library(ZLIB zlib 1.2.11)
need_library(ZSTD libzstd 1.4.4)
need_library(CURSES ncursesw 6.1 "millimon top")
need_library(DW libdw 0.176 "millimon run --sample")
need_library(SYSTEMD libsystemd 239 "socket activation, readiness and the watchdog")

# uthash has no file for pkg-config, and that of xxHash may state no version. Before 0.8, xxHash
# gave other checksums.
pkg_check_modules(XXHASH QUIET IMPORTED_TARGET GLOBAL libxxhash)
if(XXHASH_FOUND)
  need_header(XXHASH xxhash 0.8.0 "XXH_VERSION_(MAJOR|MINOR|RELEASE)")
else()
  lack(xxhash 0.8.0 "" "")
endif()
need_header(UTHASH uthash 2.0.2 UTHASH_VERSION)

# libiberty states no version, so its header has to show that it has the function.
find_library(IBERTY_LIBRARY iberty)
find_path(IBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty)
if(IBERTY_LIBRARY AND IBERTY_INCLUDE_DIR)
  file(STRINGS ${IBERTY_INCLUDE_DIR}/demangle.h IBERTY_FOUND REGEX "^rust_demangle_callback")
endif()
if(NOT IBERTY_FOUND)
  message(STATUS "Leaving Rust's names mangled: libiberty is missing or too old")
endif()

# Installed programs must find a library that is outside the system's folders.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
