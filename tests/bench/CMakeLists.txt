# `make bench` turns this on. It needs valgrind's header, and replaces malloc, which sanitizers do too.
option(XRT_BUILD_BENCH "Build the benchmark against XLA" OFF)
if(NOT XRT_BUILD_BENCH)
  return()
endif()

foreach(runtime xla xrt)
  add_executable(bench_${runtime} allocations.c measure.c ${runtime}_client.c)
  target_link_libraries(bench_${runtime} PRIVATE xrt_emulator ${CMAKE_DL_LIBS})
  set_target_properties(bench_${runtime} PROPERTIES
    ENABLE_EXPORTS ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
target_link_libraries(bench_xrt PRIVATE xrt)
