foreach(name team processes)
  xrt_add_test(multi_${name} SOURCES test_${name}.c ranks.c LIBRARIES xrt xrt_cuda_headers ${CMAKE_DL_LIBS} m)
endforeach()
# It moves the clock on, for libxrt too.
target_link_libraries(multi_team PRIVATE xrt_emulator)
set_target_properties(multi_team PROPERTIES ENABLE_EXPORTS ON)
