# The logic without I/O stands apart, for the unit tests.
add_library(millimon_cli_run_logic STATIC backlog.c bins.c ledger.c parse.c)

# Shared with export.
add_library(millimon_cli_prmon STATIC prmon_text.c)
target_link_libraries(millimon_cli_prmon PUBLIC PkgConfig::CLI_CJSON)

add_library(millimon_cli_run STATIC
  child.c cpu.c gauge.c hardware.c monitor.c notices.c options.c prmon.c probe.c process.c
  procfs.c rings.c run.c switches.c telemetry.c tree.c uplink.c watch.c
  cgroup.c cue.c intercom.c keeper.c)
target_link_libraries(millimon_cli_run PRIVATE millimon_cli_run_logic millimon_cli
  millimon_cli_prmon millimon_cli_report Threads::Threads)
