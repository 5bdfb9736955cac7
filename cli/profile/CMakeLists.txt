add_library(millimon_cli_profile STATIC ../commands/profile.c demangler.c file.c merge.c show.c)
target_link_libraries(millimon_cli_profile PUBLIC millimon_cli millimon_profile)
