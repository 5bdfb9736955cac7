add_library(millimon_cli_export STATIC
  ../commands/export.c csv.c csv_events.c indent.c prmon.c projections.c projections_files.c remainder.c
  served.c source.c)
target_link_libraries(millimon_cli_export PUBLIC millimon_cli PRIVATE millimon_cli_prmon)
