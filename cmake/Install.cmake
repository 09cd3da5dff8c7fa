# What `cmake --install` and CPack deliver. The emulator and the server add their own files.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/xrt)

# A wheel cannot hold links, so there the file itself has the name that programs ask for.
if(SKBUILD)
  set_target_properties(xrt PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
endif()

xrt_install(xrt EXPORT xrt)
install(TARGETS xrt_static EXPORT xrt)
install(DIRECTORY runtime/include/ TYPE INCLUDE)
if(XRT_BUILD_TOOLS)
  xrt_install(xrt_command)
endif()

install(EXPORT xrt NAMESPACE xrt:: FILE xrtTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(xrtConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/xrtConfig.cmake ${PROJECT_BINARY_DIR}/xrtConfigVersion.cmake DESTINATION ${package_folder})

# Paths start from the file's own folder, so that an installation can be moved.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN XRT_LIBRARY_NAMES " -l" private_libraries)
configure_file(cmake/xrt.pc.in xrt.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/xrt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  # Debian has another package named xrt.
  set(CPACK_PACKAGE_NAME xrt-runtime)
  set(CPACK_PACKAGE_CONTACT "The xrt authors")
  set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
  set(CPACK_PACKAGE_DESCRIPTION "Runs executables that XLA compiled for NVIDIA GPUs, with no Python or compiler.")
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.;/build[^/]*/;/dist/")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
