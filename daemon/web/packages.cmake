# Puts what the page needs from npm into a folder, which exists only once it is complete:
#   cmake -DDESTINATION=FOLDER -P packages.cmake
cmake_minimum_required(VERSION 3.20)

find_program(NPM npm)
if(NOT NPM)
  message(FATAL_ERROR "npm is not installed")
endif()

set(work ${DESTINATION}.npm)
file(REMOVE_RECURSE ${DESTINATION} ${work})
file(COPY ${CMAKE_CURRENT_LIST_DIR}/package.json ${CMAKE_CURRENT_LIST_DIR}/package-lock.json
     DESTINATION ${work})
# With its own retries, npm takes minutes to give up where there is no network.
execute_process(
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund
          --no-update-notifier --fetch-retries=0 --fetch-timeout=30000 --loglevel=error
  WORKING_DIRECTORY ${work} TIMEOUT 120 RESULT_VARIABLE status OUTPUT_QUIET)
if(NOT status EQUAL 0)
  file(REMOVE_RECURSE ${work})
  message(FATAL_ERROR "npm ci failed: ${status}")
endif()

file(MAKE_DIRECTORY ${work}/kept)
file(RENAME ${work}/node_modules/uplot/dist/uPlot.esm.js ${work}/kept/uplot.js)
file(RENAME ${work}/node_modules/uplot/dist/uPlot.min.css ${work}/kept/uplot.css)
file(RENAME ${work}/node_modules/uplot/LICENSE ${work}/kept/uplot-license.txt)
file(RENAME ${work}/kept ${DESTINATION})
file(REMOVE_RECURSE ${work})
