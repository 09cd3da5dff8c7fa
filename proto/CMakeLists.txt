# Generates proto/<name>.pb.{c,h} with nanopb, and xla.desc, from which the tests encode executables.

file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.c" OUTPUT_VARIABLE sources)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.h" OUTPUT_VARIABLE headers)
set(out ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(
  OUTPUT ${sources} ${headers} xla.desc
  COMMAND ${XRT_PROTOC} -o ${out}/xla.desc ${protos}
  COMMAND ${XRT_SYSTEM_PYTHON} nanopb_options.py ${out}/xla.desc ${out}/xla.options
  COMMAND ${XRT_PROTOC}
          --nanopb_opt=-q --nanopb_opt=-f${out}/xla.options --nanopb_out=${out} ${protos}
  DEPENDS ${protos} nanopb_options.py
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Generating decoders with nanopb"
  VERBATIM)

add_library(xrt_proto OBJECT ${sources} ${headers})
target_include_directories(xrt_proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_include_directories(xrt_proto PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(xrt_proto PRIVATE -fdata-sections)
