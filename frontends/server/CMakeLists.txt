# xrt-serve. It sees libxrt through the public headers alone.

pkg_check_modules(XRT_SERVER REQUIRED IMPORTED_TARGET libmicrohttpd jansson zlib)

# Everything but main, which the fuzzer links too.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(xrt_server STATIC ${sources})
set_target_properties(xrt_server PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(xrt_server PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(xrt_server PUBLIC PkgConfig::XRT_SERVER Threads::Threads m)

add_executable(xrt_serve main.c)
set_target_properties(xrt_serve PROPERTIES OUTPUT_NAME xrt-serve)
target_link_libraries(xrt_serve PRIVATE xrt_server xrt)
target_link_options(xrt_serve PRIVATE LINKER:--export-dynamic-symbol=XlaCustomCallStatus*)
xrt_install(xrt_serve)
