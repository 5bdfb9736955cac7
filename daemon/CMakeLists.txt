add_library(millimond_log STATIC log.c)
add_library(millimond_peer STATIC peer.c)
target_link_libraries(millimond_peer PUBLIC millimond_model)
add_library(millimond_timeline STATIC timeline.c)
target_link_libraries(millimond_timeline PUBLIC millimond_model PkgConfig::UV)

folder_library(millimond_model model)
target_link_libraries(millimond_model PUBLIC millimon_common)

folder_library(millimond_ingest ingest)
target_link_libraries(millimond_ingest PUBLIC millimond_store PRIVATE millimon_proto)

folder_library(millimond_store store)
target_link_libraries(millimond_store
  PUBLIC millimond_timeline millimond_log PkgConfig::SQLITE PkgConfig::ZSTD)

folder_library(millimond_ccs ccs)
target_link_libraries(millimond_ccs PUBLIC millimond_peer millimond_log PkgConfig::UV)

add_subdirectory(web)
# The command answers the routes of a job too, about kept reports.
file(GLOB serving CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  http/server/*.c http/routes/daemon/*.c)
folder_library(millimond_routes http ${serving})
target_link_libraries(millimond_routes PUBLIC millimond_model PRIVATE millimon_profile)
add_library(millimond_http STATIC ${serving})
target_link_libraries(millimond_http
  PUBLIC millimond_routes millimond_store PkgConfig::MICROHTTPD
  PRIVATE millimond_peer millimond_web PkgConfig::GNUTLS)

add_executable(millimond files.c listeners.c locks.c main.c options.c socket_watch.c)
target_link_libraries(millimond
  PRIVATE millimond_ccs millimond_http millimond_ingest millimond_store millimon_proto)
install(TARGETS millimond)

if(SYSTEMD_FOUND)
  target_compile_definitions(millimond PRIVATE HAVE_SYSTEMD)
  target_link_libraries(millimond PRIVATE PkgConfig::SYSTEMD)
endif()
