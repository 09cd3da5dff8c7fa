# A language model's tokenizer and chat template. It sees libxrt through the public headers alone.

pkg_check_modules(XRT_TEXT REQUIRED IMPORTED_TARGET jansson libpcre2-8 libutf8proc zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(xrt_text STATIC ${sources})
set_target_properties(xrt_text PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(xrt_text PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(xrt_text PUBLIC PkgConfig::XRT_TEXT)
