# OpenAI's protocol, as part of xrt-serve.

file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(xrt_server PRIVATE ${sources})
target_link_libraries(xrt_server PUBLIC xrt_language)
