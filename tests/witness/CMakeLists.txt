# Libraries that take the place of the emulator's cuDNN and cuBLAS, and hand xrt's calls to NVIDIA's own.

if(NOT TARGET xrt_emulator)
  return()
endif()

foreach(part dnn blas)
  add_library(witness_${part} MODULE ${part}.c)
  target_include_directories(witness_${part} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(witness_${part} PRIVATE xrt_cuda_headers ${CMAKE_DL_LIBS})
  set_target_properties(witness_${part} PROPERTIES C_VISIBILITY_PRESET default BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
# Whatever it does not define is then found in the emulator's library.
target_link_libraries(witness_blas PRIVATE -Wl,--no-as-needed xrt_emulator_blas)

# The libraries lie beside their headers, in a toolkit as in the wheels.
list(TRANSFORM XRT_CUDA_INCLUDE APPEND "/../lib" OUTPUT_VARIABLE folders)
list(TRANSFORM XRT_CUDA_INCLUDE APPEND "/../lib64" OUTPUT_VARIABLE more_folders)
string(JOIN ":" path ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/xrt-deviceless ${folders} ${more_folders})
file(CONFIGURE OUTPUT library_path.txt CONTENT "${path}")
