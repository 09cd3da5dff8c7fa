# The xrt command. It sees libxrt through the public header alone.

pkg_check_modules(XRT_TOOLS REQUIRED IMPORTED_TARGET jansson minizip)

# Everything but main, which the fuzzers link too.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(xrt_tools STATIC ${sources})
set_target_properties(xrt_tools PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(xrt_tools PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(xrt_tools PUBLIC xrt_common xrt_language
                      PRIVATE xrt_cuda_headers PkgConfig::XRT_TOOLS ${CMAKE_DL_LIBS} m)

add_executable(xrt_command main.c)
set_target_properties(xrt_command PROPERTIES OUTPUT_NAME xrt)
target_link_libraries(xrt_command PRIVATE xrt_tools xrt)
target_link_options(xrt_command PRIVATE LINKER:--as-needed)
