folder_library(millimon_common ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(millimon_common SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(millimon_common PUBLIC PkgConfig::CJSON PkgConfig::XXHASH m ${CMAKE_DL_LIBS})
