if(NOT TARGET xrt_emulator)
  return()
endif()

add_library(xrt_library_test_support STATIC support.c)
target_link_libraries(xrt_library_test_support PUBLIC xrt_emulator_common xrt_emulator PkgConfig::CMOCKA)

xrt_add_test(libraries_elements SOURCES elements_test.c LIBRARIES xrt_library_test_support)
xrt_add_test(libraries_blas SOURCES blas_test.c LIBRARIES xrt_library_test_support xrt_emulator_blas)
xrt_add_test(libraries_blas_lt SOURCES blas_lt_test.c LIBRARIES xrt_library_test_support xrt_emulator_blas)
xrt_add_test(libraries_dnn SOURCES dnn_test.c dnn_builder.c LIBRARIES xrt_library_test_support xrt_emulator_dnn)
xrt_add_test(libraries_dnn_rules SOURCES dnn_rules_test.c dnn_builder.c
             LIBRARIES xrt_library_test_support xrt_emulator_dnn)
xrt_add_test(libraries_fft SOURCES fft_test.c LIBRARIES xrt_library_test_support xrt_emulator_fft)
xrt_add_test(libraries_solver SOURCES solver_test.c LIBRARIES xrt_library_test_support xrt_emulator_solver)
xrt_add_test(libraries_nccl SOURCES nccl_test.c LIBRARIES xrt_library_test_support xrt_emulator_nccl)
xrt_add_test(libraries_nccl_peers SOURCES nccl_peers_test.c
             LIBRARIES xrt_library_test_support xrt_emulator_nccl Threads::Threads)
