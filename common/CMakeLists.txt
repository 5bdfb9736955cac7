folder_library(millimon_common ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(millimon_common SYSTEM PUBLIC ${UTHASH_INCLUDE_DIR})
target_link_libraries(millimon_common
  PUBLIC PkgConfig::CJSON PkgConfig::XXHASH m -pthread ${CMAKE_DL_LIBS})
if(IBERTY_FOUND)
  set_property(SOURCE demangle.c PROPERTY COMPILE_DEFINITIONS HAVE_LIBIBERTY HAVE_DECL_BASENAME)
  target_include_directories(millimon_common SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
  target_link_libraries(millimon_common PRIVATE ${IBERTY_LIBRARY})
endif()
