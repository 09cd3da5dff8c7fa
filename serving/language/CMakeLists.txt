# Scheduling for language models. The command and the server both link it.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(xrt_language STATIC ${sources})
set_target_properties(xrt_language PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(xrt_language PUBLIC xrt_serving xrt_text)
