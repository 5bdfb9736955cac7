# Defines millimon::millimon, the shared library, and millimon::static.
include("${CMAKE_CURRENT_LIST_DIR}/millimon-targets.cmake")
