pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET GLOBAL libcjson)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)

folder_library(millimon_common ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(millimon_common SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(millimon_common PUBLIC PkgConfig::CJSON PkgConfig::XXHASH m ${CMAKE_DL_LIBS})
