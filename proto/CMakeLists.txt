add_library(millimon_proto OBJECT paths.c)
set_target_properties(millimon_proto PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
