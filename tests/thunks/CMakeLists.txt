add_executable(requests requests.c)
target_link_libraries(requests PRIVATE xrt)
set_target_properties(requests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
