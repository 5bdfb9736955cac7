# systemd searches the first under /usr and /usr/local, and the second under ~/.local too.
set(system_folder lib/systemd/system)
set(user_folder ${CMAKE_INSTALL_DATADIR}/systemd/user)

foreach(kind system user)
  install(FILES ${kind}/millimon.socket DESTINATION ${${kind}_folder})
  install(CODE "
    include([[${CMAKE_CURRENT_SOURCE_DIR}/install-service.cmake]])
    install_service([[${CMAKE_CURRENT_SOURCE_DIR}/${kind}/millimon.service.in]]
                    [[${${kind}_folder}]] [[${CMAKE_INSTALL_BINDIR}]])")
endforeach()

# An example only: /etc lies outside the prefix, so it is for a package or the operator to fill.
install(FILES millimon.env DESTINATION ${CMAKE_INSTALL_DATADIR}/millimon)
