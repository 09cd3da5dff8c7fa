foreach(subject calls state)
  xrt_add_test(runner_${subject} SOURCES test_${subject}.c LIBRARIES xrt xrt_emulator Threads::Threads)
endforeach()
