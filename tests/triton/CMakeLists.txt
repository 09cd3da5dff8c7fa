add_library(triton_idle MODULE idle_backend.c)
target_include_directories(triton_idle PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(triton_idle PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/triton/idle)
