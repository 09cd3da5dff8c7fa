foreach(subject calls state)
  xrt_add_test(runner_${subject} SOURCES test_${subject}.c LIBRARIES xrt xrt_emulator Threads::Threads)
endforeach()

# Driven by benchmark.py.
add_executable(measure_runner measure.c)
target_link_libraries(measure_runner PRIVATE xrt)
set_target_properties(measure_runner PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
