add_library(millimon_proto OBJECT sender/identity.c sender/paths.c)
set_target_properties(millimon_proto PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(millimon_proto PRIVATE -fno-lto) # the static library links these with ld -r

if(MILLIMON_PROGRAMS)
  add_library(millimon_growth STATIC ../daemon/model/findings/growth.c)
  target_link_libraries(millimon_growth PUBLIC m)
  add_subdirectory(llvm)
endif()
