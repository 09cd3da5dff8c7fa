# xrt-gpt2. It sees libxrt through the public headers alone.

pkg_check_modules(XRT_GPT2 REQUIRED IMPORTED_TARGET libpcre2-8 jansson)

add_executable(xrt_gpt2 generator.c main.c tokenizer.c)
set_target_properties(xrt_gpt2 PROPERTIES OUTPUT_NAME xrt-gpt2)
target_link_libraries(xrt_gpt2 PRIVATE xrt PkgConfig::XRT_GPT2)
