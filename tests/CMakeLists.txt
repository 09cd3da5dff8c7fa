# C tests are cmocka programs run by ctest. The Python tests beside them are run by pytest.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# What `make test-threads` runs under TSan.
add_custom_target(threaded_tests)
set(threaded "^(threads|model|runner_(calls|state)|runtime_(limits|streams)|multi_team|libraries_nccl_peers)$")

# xrt_add_test(NAME SOURCES ... LIBRARIES ...) builds tests/bin/NAME and registers it with ctest.
function(xrt_add_test name)
  cmake_parse_arguments(TEST "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${TEST_SOURCES})
  target_link_libraries(${name} PRIVATE PkgConfig::CMOCKA ${TEST_LIBRARIES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE XRT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  if(name MATCHES "${threaded}")
    add_dependencies(threaded_tests ${name})
    set_tests_properties(${name} PROPERTIES LABELS threads)
  endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(suite ${suite} DIRECTORY)
  add_subdirectory(${suite})
endforeach()
