# Each folder with a CMakeLists.txt is a program that a user could start from.

file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(example IN LISTS examples)
  get_filename_component(example ${example} DIRECTORY)
  add_subdirectory(${example})
endforeach()
