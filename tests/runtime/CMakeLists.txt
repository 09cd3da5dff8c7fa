add_library(request_support STATIC request.c)
target_include_directories(request_support PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(request_support PRIVATE XRT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(request_support PUBLIC xrt xrt_emulator PkgConfig::CMOCKA Threads::Threads m)

foreach(subject buffers capture costs fork graphs limits streams)
  xrt_add_test(runtime_${subject} SOURCES test_${subject}.c LIBRARIES request_support)
endforeach()
target_link_libraries(runtime_costs PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(runtime_costs PROPERTIES ENABLE_EXPORTS ON)

# Driven by test_requests.py and tests/thunks/test_host.py, which encode their programs.
add_executable(runtime_application application.c)
add_executable(host_application host_application.c)
foreach(application runtime_application host_application)
  target_link_libraries(${application} PRIVATE request_support)
  target_include_directories(${application} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${application} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endforeach()
