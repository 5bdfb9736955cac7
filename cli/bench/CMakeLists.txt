add_library(millimon_cli_bench STATIC command.c publish.c)
target_link_libraries(millimon_cli_bench PUBLIC millimon_cli)
