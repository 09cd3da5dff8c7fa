# As much of the CUDA runtime and of NVML as XLA's plugin and Triton's server need. xrt uses neither.
xrt_add_emulator_library(xrt_emulator_cudart
  SOURCES kernels.c nvml.c resources.c runtime.c
  ALIASES libcudart.so.13 libcudart.so.12 libcudart.so libnvidia-ml.so.1)
