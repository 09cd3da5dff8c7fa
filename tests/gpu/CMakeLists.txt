# The programs that the GPU bundle carries beside xrt. They are made of the command's parts.

if(NOT TARGET xrt_command)
  return()
endif()

foreach(program find_gpu compare_outputs bare_graph)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE xrt_tools xrt xrt_cuda_headers)
  target_link_options(${program} PRIVATE LINKER:--as-needed)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
