# A user's project, which scripts/check_install.sh copies out of the checkout with examples/minimal/minimal.c.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(XRT_URL)
  include(FetchContent)
  FetchContent_Declare(xrt GIT_REPOSITORY ${XRT_URL} GIT_TAG ${XRT_COMMIT})
  FetchContent_MakeAvailable(xrt)
else()
  find_package(xrt 0.1 REQUIRED)
endif()

add_executable(shared minimal.c)
target_link_libraries(shared PRIVATE xrt::xrt)
add_executable(static minimal.c)
target_link_libraries(static PRIVATE xrt::xrt_static)
