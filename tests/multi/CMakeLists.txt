foreach(name team processes)
  xrt_add_test(multi_${name} SOURCES test_${name}.c ranks.c LIBRARIES xrt xrt_cuda_headers ${CMAKE_DL_LIBS} m)
endforeach()
