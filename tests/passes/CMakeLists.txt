add_executable(load_all load_all.c)
target_link_libraries(load_all PRIVATE xrt)
set_target_properties(load_all PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
