# find_package(xrt) gives xrt::xrt, the shared library, and xrt::xrt_static.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/xrtTargets.cmake)
