# What the command, the server and the Triton backend share. It sees libxrt through the public headers alone.

add_library(xrt_legacy MODULE legacy_status.c)
target_link_libraries(xrt_legacy PRIVATE xrt)
xrt_install(xrt_legacy LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

add_library(xrt_common STATIC choices.c devices.c handlers.c)
set_target_properties(xrt_common PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(xrt_common PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(xrt_common PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(xrt_common xrt_legacy)
