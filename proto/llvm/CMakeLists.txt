add_library(millimon_profile STATIC
  arena.c context.c index.c merge.c profile.c read.c sort.c write.c)
