# CUDA on the CPU. The driver and each library are shared libraries of their own.

set(XRT_EMULATOR_ALIAS_DIR ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/xrt-emulator)
file(MAKE_DIRECTORY ${XRT_EMULATOR_ALIAS_DIR})

# Builds every part of the emulator.
add_custom_target(emulator)

# xrt_add_emulator_library(NAME SOURCES ... LIBRARIES ... ALIASES ...) builds and installs lib/libNAME.so,
# with a link to it in lib/xrt-emulator/ under each of NVIDIA's file names in ALIASES.
function(xrt_add_emulator_library name)
  cmake_parse_arguments(PART "" "" "SOURCES;LIBRARIES;ALIASES" ${ARGN})
  add_library(${name} SHARED ${PART_SOURCES})
  add_dependencies(emulator ${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC xrt_cuda_headers PRIVATE Threads::Threads ${PART_LIBRARIES})
  if(NOT name STREQUAL "xrt_emulator")
    target_link_libraries(${name} PUBLIC xrt_emulator)
  endif()
  # Device threads and call counters outlive a dlclose.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  # $ORIGIN is the folder of the link when a library is opened through one.
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
  xrt_install(${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  foreach(alias IN LISTS PART_ALIASES)
    file(CREATE_LINK ../lib${name}.so ${XRT_EMULATOR_ALIAS_DIR}/${alias} SYMBOLIC)
    install(FILES ${XRT_EMULATOR_ALIAS_DIR}/${alias} DESTINATION ${CMAKE_INSTALL_LIBDIR}/xrt-emulator)
  endforeach()
endfunction()

foreach(part ptx driver cudart libraries deviceless)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
