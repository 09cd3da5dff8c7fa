# libtriton_xrt.so, a backend for NVIDIA's Triton Inference Server. It sees libxrt through the public headers alone.

pkg_check_modules(XRT_TRITON REQUIRED IMPORTED_TARGET jansson)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(triton_xrt MODULE ${sources})
target_link_libraries(triton_xrt PRIVATE xrt_serving xrt_common xrt PkgConfig::XRT_TRITON)
# Triton closes a backend as it exits, and the driver's threads outlive that.
target_link_options(triton_xrt PRIVATE LINKER:-z,nodelete)
# lib/triton is the folder for --backend-directory. A copy of the backend also finds a libxrt beside it.
set_target_properties(triton_xrt PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/triton/xrt
                                            INSTALL_RPATH "$ORIGIN;$ORIGIN/../..")
xrt_install(triton_xrt LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/triton/xrt)
