# The xrt command. It sees libxrt through the public header alone.

pkg_check_modules(XRT_TOOLS REQUIRED IMPORTED_TARGET jansson minizip)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(xrt_command ${sources})
set_target_properties(xrt_command PROPERTIES OUTPUT_NAME xrt)
target_include_directories(xrt_command PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(xrt_command PRIVATE xrt xrt_cuda_headers PkgConfig::XRT_TOOLS ${CMAKE_DL_LIBS} m)
target_link_options(xrt_command PRIVATE LINKER:--as-needed)
