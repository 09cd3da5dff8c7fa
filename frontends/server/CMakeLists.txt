# xrt-serve. It sees libxrt through the public headers alone.

pkg_check_modules(XRT_SERVER REQUIRED IMPORTED_TARGET libmicrohttpd jansson zlib)
find_package(simdjson REQUIRED)

# Everything but main, which the fuzzer links too.
file(GLOB sources CONFIGURE_DEPENDS *.c *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(xrt_server STATIC ${sources})
set_target_properties(xrt_server PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                                            CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_compile_options(xrt_server PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
target_link_libraries(xrt_server PUBLIC xrt_serving xrt_common PkgConfig::XRT_SERVER m PRIVATE simdjson::simdjson)

add_subdirectory(openai)

add_executable(xrt_serve main.c)
set_target_properties(xrt_serve PROPERTIES OUTPUT_NAME xrt-serve)
target_link_libraries(xrt_serve PRIVATE xrt_server xrt)
xrt_install(xrt_serve)
