if(TARGET xrt_emulator)
  add_library(faulty_handlers MODULE faulty_handlers.c)
  target_link_libraries(faulty_handlers PRIVATE xrt_emulator)
  set_target_properties(faulty_handlers PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib
                                                   C_VISIBILITY_PRESET default)
endif()
