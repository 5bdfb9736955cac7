# Pairs of the path that is served and the file that is embedded for it.
set(assets /openapi.json ${PROJECT_SOURCE_DIR}/daemon/http/openapi.json)

# A source tarball carries the npm packages. Otherwise they are fetched once for each lock file.
set(packages ${CMAKE_CURRENT_SOURCE_DIR}/packages)
if(NOT EXISTS ${packages})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS package-lock.json packages.cmake)
  file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json lock)
  file(SHA1 ${CMAKE_CURRENT_SOURCE_DIR}/packages.cmake recipe)
  string(SHA1 version ${lock}${recipe})
  set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages-${version})
endif()
if(NOT EXISTS ${packages})
  execute_process(ERROR_VARIABLE complaint COMMAND
    ${CMAKE_COMMAND} -DDESTINATION=${packages} -P ${CMAKE_CURRENT_SOURCE_DIR}/packages.cmake)
endif()

if(EXISTS ${packages})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/src)
  list(APPEND assets / ${source}/index.html)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${source} src/*.css src/*.js src/*.svg)
  foreach(name IN LISTS names)
    list(APPEND assets /assets/${name} ${source}/${name})
  endforeach()
  file(GLOB names RELATIVE ${packages} ${packages}/*)
  foreach(name IN LISTS names)
    list(APPEND assets /assets/packages/${name} ${packages}/${name})
  endforeach()
else()
  message(WARNING "No npm, or it cannot fetch packages: leaving out the dashboard")
  message(STATUS "${complaint}")
  list(APPEND assets / ${CMAKE_CURRENT_SOURCE_DIR}/absent.html)
endif()

set(files)
set(rest ${assets})
while(rest)
  list(POP_FRONT rest path file)
  list(APPEND files ${file})
endwhile()
add_custom_command(OUTPUT assets.c DEPENDS embed.cmake ${files} VERBATIM
  COMMENT "Embedding the dashboard"
  COMMAND ${CMAKE_COMMAND} "-DASSETS=${assets}" -DOUTPUT=assets.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
add_library(millimond_web STATIC ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
