# The driver that cuDNN gets when it builds plans on a machine that has none. It lies in a folder of its own,
# where the dynamic loader never finds it unasked.

# cuDNN gives up unless every call that it might make exists, so each one in cuda.h gets a stub.
file(READ ${XRT_INCLUDE_cuda}/cuda.h header)
string(REGEX MATCHALL "cu[A-Z][A-Za-z0-9]*(_v[0-9])?" calls "${header}")
list(REMOVE_DUPLICATES calls)
list(TRANSFORM calls REPLACE ".+" "STUB(\\0)")
list(JOIN calls "\n" stubs)
file(CONFIGURE OUTPUT calls.def CONTENT "${stubs}\n")

add_library(xrt_deviceless_driver SHARED driver.c stubs.c)
add_dependencies(emulator xrt_deviceless_driver)
target_include_directories(xrt_deviceless_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(xrt_deviceless_driver PRIVATE xrt_cuda_headers)
set_target_properties(xrt_deviceless_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/xrt-deviceless)
xrt_install(xrt_deviceless_driver LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/xrt-deviceless)
