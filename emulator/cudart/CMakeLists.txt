# As much of the CUDA runtime and of NVML as XLA's plugin needs. xrt uses neither.
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
xrt_add_emulator_library(xrt_emulator_cudart
  SOURCES fat_binary.c kernels.c nvml.c runtime.c
  LIBRARIES PkgConfig::ZSTD
  ALIASES libcudart.so.13 libcudart.so.12 libcudart.so libnvidia-ml.so.1)
