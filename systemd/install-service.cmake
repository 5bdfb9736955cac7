# A unit needs the daemon's absolute path, and the prefix is known only at install time.
function(install_service template folder program_folder)
  # The install script has already stripped a prefix of / down to nothing.
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  get_filename_component(millimond "${program_folder}/millimond" ABSOLUTE BASE_DIR "${prefix}")
  get_filename_component(unit "${folder}/millimon.service" ABSOLUTE BASE_DIR "${prefix}")
  string(REPLACE "%" "%%" millimond "${millimond}")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("${template}" "$ENV{DESTDIR}${unit}" @ONLY NO_SOURCE_PERMISSIONS)
  set(CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_MANIFEST_FILES} "${unit}" PARENT_SCOPE)
endfunction()
