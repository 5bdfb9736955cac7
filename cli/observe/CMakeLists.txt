# The logic without I/O stands apart, for the unit tests.
add_library(millimon_cli_run_logic STATIC backlog.c cpu/bins.c tree/totals.c tree/parse.c)

# Shared with export.
add_library(millimon_cli_prmon STATIC ../export/prmon_text.c)
target_link_libraries(millimon_cli_prmon PUBLIC PkgConfig::CLI_CJSON)

add_library(millimon_cli_run STATIC
  child.c cpu/cpu.c tree/usage.c tree/hardware.c monitor.c diagnostics.c options.c prmon.c cpu/probe.c tree/process.c
  tree/procfs.c cpu/rings.c ../commands/run.c cpu/switches.c telemetry.c tree/tree.c uplink.c ../commands/watch.c
  tree/cgroup.c script/message.c script/listener.c ../report/saver.c)
target_link_libraries(millimon_cli_run PRIVATE millimon_cli_run_logic millimon_cli
  millimon_cli_prmon millimon_cli_report Threads::Threads)
