# Its own copy of the arena pools nothing, so that every allocation is counted and can fail.
add_library(watched_life OBJECT life.c heap.c ${PROJECT_SOURCE_DIR}/runtime/base/arena.c)
target_link_libraries(watched_life PUBLIC xrt_static xrt_emulator)
target_include_directories(watched_life PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(watched_life PRIVATE XRT_UNPOOLED_ARENAS XRT_EMULATOR_FOLDER="${PROJECT_BINARY_DIR}/lib")

# Driven by sweep.py and scale.py.
add_executable(fail_in_turn fail_in_turn.c)
target_link_libraries(fail_in_turn PRIVATE watched_life)
add_executable(measure_load measure_load.c)
target_link_libraries(measure_load PRIVATE xrt)
set_target_properties(fail_in_turn measure_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

xrt_add_test(soak SOURCES soak.c LIBRARIES watched_life)
xrt_add_test(threads SOURCES test_threads.c LIBRARIES request_support)
add_dependencies(threads emulator)
xrt_add_test(runner_reliability SOURCES test_runner.c LIBRARIES watched_life)
target_compile_definitions(runner_reliability PRIVATE XRT_EMULATOR_FOLDER="${PROJECT_BINARY_DIR}/lib")
