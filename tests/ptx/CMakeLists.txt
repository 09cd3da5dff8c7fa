# The interpreter without the driver, for the Python tests here.
add_executable(ptx_run ptx_run.c)
target_link_libraries(ptx_run PRIVATE xrt_ptx)
set_target_properties(ptx_run PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
