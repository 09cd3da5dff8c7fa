xrt_add_test(observe_contexts SOURCES test_contexts.c LIBRARIES xrt m)

add_library(print_ranges MODULE print_ranges.c)
target_link_libraries(print_ranges PRIVATE xrt_cuda_headers)
set_target_properties(print_ranges PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
