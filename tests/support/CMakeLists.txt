# It goes beside the command, to find the emulator as that does.
if(TARGET xrt_command)
  add_executable(xrt_labelled label_requests.c ${PROJECT_SOURCE_DIR}/frontends/cli/main.c)
  target_link_libraries(xrt_labelled PRIVATE xrt_tools xrt_common xrt_static)
  target_link_options(xrt_labelled PRIVATE LINKER:--wrap=xrt_execute)
endif()
