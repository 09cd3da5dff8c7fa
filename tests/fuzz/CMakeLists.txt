# Each file in targets/ becomes tests/bin/fuzz_NAME. With XRT_FUZZ, which `make fuzz` sets, that is a libFuzzer
# program. Otherwise it is a test that replays the target's seeds and its past findings, in findings/NAME/.

option(XRT_FUZZ "Link the fuzz targets with libFuzzer" OFF)

if(NOT TARGET xrt_command OR NOT TARGET xrt_server)
  return()
endif()

if(XRT_FUZZ)
  # Clang counts NULL + 0, as in a loop over an empty array, which C has since defined. ASan checks the accesses.
  target_compile_options(xrt_objects PRIVATE -fno-sanitize=pointer-overflow)
  # As GCC does. It makes arenas give each allocation a block of its own.
  target_compile_definitions(xrt_objects PRIVATE __SANITIZE_ADDRESS__)
endif()

add_library(fuzz_support STATIC support.c program_seeds.c)
target_link_libraries(fuzz_support PUBLIC xrt_tools xrt_server xrt_cuda_headers format_writers)
target_compile_definitions(fuzz_support PRIVATE XRT_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
add_custom_target(fuzzers)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  if(XRT_FUZZ)
    xrt_add_test(fuzz_${name} SOURCES ${source} libfuzzer.c proto_mutator.c LIBRARIES fuzz_support)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    xrt_add_test(fuzz_${name} SOURCES ${source} replay.c LIBRARIES fuzz_support)
    target_compile_definitions(fuzz_${name} PRIVATE FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings/${name}")
  endif()
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_compile_definitions(fuzz_execute PRIVATE XRT_EMULATOR_FOLDER="${PROJECT_BINARY_DIR}/lib")
