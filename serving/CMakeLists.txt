# What a server needs between its protocol and the runner. It sees libxrt through the public headers alone.

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/language/CMakeLists.txt)
  add_subdirectory(language)
endif()
