# NVIDIA's libraries, computed on the CPU.

pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(LAPACKE REQUIRED IMPORTED_TARGET lapacke)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(KISSFFT REQUIRED IMPORTED_TARGET kissfft-float)

add_library(xrt_emulator_common STATIC common/element.c common/matrix.c common/support.c)
target_include_directories(xrt_emulator_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(xrt_emulator_common PUBLIC xrt_cuda_headers m)

add_library(xrt_emulator_factor STATIC common/factor.c)
target_link_libraries(xrt_emulator_factor PUBLIC xrt_emulator_common PkgConfig::LAPACKE PkgConfig::OPENBLAS)

xrt_add_emulator_library(xrt_emulator_blas
  SOURCES common/openblas.c blas/batched_factor.c blas/coefficient.c blas/gemm.c blas/handle.c blas/lt_descriptors.c
          blas/lt_matmul.c blas/lt_problem.c blas/multiply.c blas/product.c blas/product_types.c
          blas/scal.c blas/trsm.c
  LIBRARIES xrt_emulator_factor
  ALIASES libcublas.so.13 libcublas.so.12 libcublasLt.so.13 libcublasLt.so.12)

xrt_add_emulator_library(xrt_emulator_nccl
  SOURCES nccl/call.c nccl/clique.c nccl/collectives.c nccl/communicator.c nccl/group.c nccl/launch.c
          nccl/library.c nccl/lifecycle.c nccl/reduction.c nccl/transfer.c
  LIBRARIES xrt_emulator_common
  ALIASES libnccl.so.2)

xrt_add_emulator_library(xrt_emulator_dnn
  SOURCES common/openblas.c dnn/attributes.c dnn/convolution.c dnn/descriptor.c dnn/engine.c dnn/execute.c dnn/graph.c
          dnn/handle.c dnn/matmul.c dnn/movement.c dnn/node.c dnn/norm.c dnn/operation.c
          dnn/pointwise.c dnn/ragged.c dnn/random.c dnn/reduction.c dnn/reorder.c dnn/tensor.c
  LIBRARIES xrt_emulator_common PkgConfig::JANSSON PkgConfig::OPENBLAS
  ALIASES libcudnn.so.9)

xrt_add_emulator_library(xrt_emulator_fft
  SOURCES fft/execute.c fft/plan.c fft/transform.c
  LIBRARIES xrt_emulator_common PkgConfig::KISSFFT
  ALIASES libcufft.so.12 libcufft.so.11)

xrt_add_emulator_library(xrt_emulator_solver
  SOURCES common/openblas.c solver/cusparse.c solver/direct.c solver/eigen.c solver/general_eigen.c solver/request.c
          solver/sparse.c solver/svd.c solver/tridiagonal.c
  LIBRARIES xrt_emulator_factor
  ALIASES libcusolver.so.12 libcusolver.so.11 libcusparse.so.12)
