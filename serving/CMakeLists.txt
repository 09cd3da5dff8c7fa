# What a server needs between its protocol and the runner. It sees libxrt through the public headers alone.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(xrt_serving STATIC ${sources})
set_target_properties(xrt_serving PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(xrt_serving PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(xrt_serving PUBLIC Threads::Threads)

add_subdirectory(language)
