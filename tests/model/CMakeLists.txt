xrt_add_test(model SOURCES test_model.c LIBRARIES xrt xrt_emulator)
