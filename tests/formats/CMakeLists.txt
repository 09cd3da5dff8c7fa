# Writers for the formats that libxrt reads, which the fuzzers use too.
pkg_check_modules(BROTLI_ENCODER REQUIRED IMPORTED_TARGET libbrotlienc)
add_library(format_writers STATIC bytes.c riegeli_writer.c)
target_include_directories(format_writers PUBLIC ${PROJECT_SOURCE_DIR} ${XRT_CODECS_INCLUDE_DIRS})
target_link_libraries(format_writers PUBLIC xrt_static PkgConfig::BROTLI_ENCODER)

foreach(name riegeli wrappers safetensors tensor_layout blocks)
  xrt_add_test(formats_${name} SOURCES test_${name}.c LIBRARIES format_writers)
endforeach()
