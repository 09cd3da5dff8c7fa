# Under pip there is no `make setup` before the build, so this names all that is missing in one line.

find_program(xrt_dpkg_query dpkg-query NO_CACHE)
if(NOT SKBUILD OR NOT xrt_dpkg_query)
  return()
endif()

file(STRINGS ${CMAKE_CURRENT_SOURCE_DIR}/third_party/apt/build.txt xrt_packages REGEX "^[a-z]")
# pip brings CMake and has its Python, and a wheel has no tests.
list(REMOVE_ITEM xrt_packages cmake python3-venv libcmocka-dev)
set(xrt_missing "")
foreach(package IN LISTS xrt_packages)
  execute_process(COMMAND ${xrt_dpkg_query} -W -f "\${db:Status-Status}" ${package} OUTPUT_VARIABLE status ERROR_QUIET)
  if(NOT status MATCHES "^installed")
    string(APPEND xrt_missing " ${package}")
  endif()
endforeach()
if(xrt_missing)
  # The leading space keeps CMake from folding the line.
  message(FATAL_ERROR " To build xrt, first run as root: apt-get install${xrt_missing}")
endif()
