# Text and scheduling for language models. The command and the server both link it.

pkg_check_modules(XRT_LANGUAGE REQUIRED IMPORTED_TARGET jansson libpcre2-8 libutf8proc zlib)

file(GLOB sources CONFIGURE_DEPENDS *.c text/*.c)
add_library(xrt_language STATIC ${sources})
set_target_properties(xrt_language PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(xrt_language PUBLIC xrt_serving PkgConfig::XRT_LANGUAGE)
