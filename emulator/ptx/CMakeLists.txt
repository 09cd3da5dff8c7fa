file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(xrt_ptx STATIC ${sources})
target_include_directories(xrt_ptx PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(xrt_ptx PRIVATE Threads::Threads m)
# Registers are untyped, and every floating-point operation rounds once, in the mode its instruction names.
target_compile_options(xrt_ptx PRIVATE -fno-strict-aliasing -ffp-contract=off -fno-math-errno
                                       -fno-trapping-math)
