xrt_add_emulator_library(xrt_emulator SOURCES errors.c ALIASES libcuda.so.1 libcuda.so)
