add_library(label_requests MODULE label_requests.c)
target_include_directories(label_requests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(label_requests PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(label_requests PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
