# The .deb holds whatever the install rules install. Configure with -DCMAKE_INSTALL_PREFIX=/usr.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Millimon authors <millimon@example.invalid>")
set(CPACK_PACKAGE_DESCRIPTION "\
Millimon shows a long native job live, to the millisecond, and afterwards
says where its time and memory went and what it was doing when it died.
This package has the command, the daemon, its units and the client library.")
set(CPACK_STRIP_FILES ON)
# Otherwise the units would name the staging folder as their prefix.
set(CPACK_SET_DESTDIR ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/stage.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers (>= 1.60)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libstdc++6") # loaded to demangle names
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
