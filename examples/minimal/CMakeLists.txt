add_executable(xrt_minimal minimal.c)
set_target_properties(xrt_minimal PROPERTIES OUTPUT_NAME xrt-minimal)
target_link_libraries(xrt_minimal PRIVATE xrt::xrt)
