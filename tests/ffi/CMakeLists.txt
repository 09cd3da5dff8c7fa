# Handlers as users build them, against jaxlib's own headers, for tests/thunks/test_calls*.py.

set(ffi_headers ${PROJECT_SOURCE_DIR}/.deps/ffi/include)
if(NOT EXISTS ${ffi_headers} OR NOT TARGET xrt_emulator)
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

add_library(test_handlers SHARED typed.cc linked_status.cc)
target_compile_features(test_handlers PRIVATE cxx_std_17)
# The headers' assertions are part of the test.
target_compile_options(test_handlers PRIVATE -O0 -UNDEBUG)
target_include_directories(test_handlers SYSTEM PRIVATE ${ffi_headers})
target_link_libraries(test_handlers PRIVATE xrt_emulator Threads::Threads)

add_library(test_plain_handlers MODULE plain.c)
target_include_directories(test_plain_handlers PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(test_plain_handlers PRIVATE xrt_emulator)

add_executable(test_ffi_host host.c)
target_link_libraries(test_ffi_host PRIVATE xrt test_handlers)
set_target_properties(test_ffi_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
