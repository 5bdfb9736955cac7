# Writes the table of assets.h: cmake -DASSETS="PATH;FILE;..." -DOUTPUT=FILE -P embed.cmake
cmake_minimum_required(VERSION 3.20)

set(type.css "text/css; charset=utf-8")
set(type.html "text/html; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.json "application/json")
set(type.svg "image/svg+xml")
set(type.txt "text/plain; charset=utf-8")

set(count 0)
while(ASSETS)
  list(POP_FRONT ASSETS path file)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  if(NOT DEFINED type${extension})
    message(FATAL_ERROR "${file} needs a content type in ${CMAKE_CURRENT_LIST_FILE}")
  endif()
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" bytes "${bytes}")
  string(APPEND arrays "static const char file_${count}[] = \"${bytes}\";\n")
  string(APPEND rows
         "    {\"${path}\", \"${type${extension}}\", file_${count}, sizeof file_${count} - 1},\n")
  math(EXPR count "${count} + 1")
endwhile()

file(WRITE ${OUTPUT} "#include \"daemon/web/assets.h\"\n${arrays}"
     "const struct asset assets[] = {\n${rows}};\nconst size_t asset_count = ${count};\n")
