file(GLOB sources CONFIGURE_DEPENDS sender/*.c)
add_library(millimon_proto OBJECT ${sources})
set_target_properties(millimon_proto PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(millimon_proto PRIVATE -fno-lto) # the static library links these with ld -r

if(MILLIMON_PROGRAMS)
  folder_library(millimon_profile llvm)
  target_link_libraries(millimon_profile PUBLIC millimon_common)
endif()
