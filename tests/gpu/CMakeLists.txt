# The programs that the GPU bundle carries beside xrt. Most are made of the command's parts.

if(NOT TARGET xrt_command)
  return()
endif()

add_library(gpu_comparison OBJECT comparison.c ${PROJECT_SOURCE_DIR}/runtime/diagnose/difference.c
                                  ${PROJECT_SOURCE_DIR}/runtime/diagnose/elements.c
                                  ${PROJECT_SOURCE_DIR}/runtime/base/types.c ${PROJECT_SOURCE_DIR}/runtime/base/error.c)
target_link_libraries(gpu_comparison PRIVATE xrt_tools)

add_custom_target(gpu_programs)
foreach(program find_gpu compare_outputs bare_graph move_buffers driver_rule)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE xrt_tools xrt xrt_cuda_headers Threads::Threads)
  target_link_options(${program} PRIVATE LINKER:--as-needed)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(gpu_programs ${program})
endforeach()
target_link_libraries(compare_outputs PRIVATE gpu_comparison)
target_link_libraries(move_buffers PRIVATE gpu_comparison)

# The tests of tests/driver once more, with CUDA's symbols left for whichever driver is loaded.
add_library(real_driver_settings INTERFACE)
target_include_directories(real_driver_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(real_driver_settings INTERFACE -include ${CMAKE_CURRENT_SOURCE_DIR}/real_driver.h)
target_link_libraries(real_driver_settings INTERFACE xrt_cuda_headers PkgConfig::CMOCKA Threads::Threads)
add_library(real_driver OBJECT real_driver.c ../driver/support.c)
target_link_libraries(real_driver PUBLIC real_driver_settings)

foreach(subject capture conditionals graphs kernels memory streams)
  add_library(rules_${subject} MODULE ../driver/test_${subject}.c)
  target_link_libraries(rules_${subject} PRIVATE real_driver)
  target_link_options(rules_${subject} PRIVATE LINKER:-z,lazy LINKER:-Bsymbolic)
  set_target_properties(rules_${subject} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
  add_dependencies(gpu_programs rules_${subject})
endforeach()
