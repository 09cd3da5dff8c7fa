add_library(driver_test_support STATIC support.c)
target_link_libraries(driver_test_support PUBLIC xrt_emulator PkgConfig::CMOCKA Threads::Threads)

foreach(subject capture conditionals controls graphs kernels memory streams)
  xrt_add_test(driver_${subject} SOURCES test_${subject}.c LIBRARIES driver_test_support)
endforeach()
