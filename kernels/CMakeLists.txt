# Turns each NAME.cu into `const xrt_builtin xrt_kernels_NAME`: compressed cubins, and the PTX that they came from.

set(XRT_ARCHITECTURES 80 90 100 120 CACHE STRING "GPU generations that get a cubin; later ones compile the PTX")
find_program(XRT_ZSTD zstd REQUIRED)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cu)
list(TRANSFORM modules REPLACE "\\.cu$" "")
list(JOIN XRT_ARCHITECTURES "," architectures)
set(sources "")
foreach(module IN LISTS modules)
  add_custom_command(
    OUTPUT ${module}.c
    COMMAND ${XRT_NVCC} -ptx -arch=compute_80 -std=c++17 -O3 -I${PROJECT_SOURCE_DIR} -MD -MF ${module}.d
            -MT ${CMAKE_CURRENT_BINARY_DIR}/${module}.c -o ${module}.ptx ${CMAKE_CURRENT_SOURCE_DIR}/${module}.cu
    COMMAND ${CMAKE_COMMAND} -DMODULE=${module} -DARCHITECTURES=${architectures} -DPTXAS=${XRT_PTXAS}
            -DZSTD=${XRT_ZSTD} -P ${CMAKE_CURRENT_SOURCE_DIR}/Embed.cmake
    DEPENDS ${module}.cu Embed.cmake
    DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${module}.d
    COMMENT "Compiling kernels/${module}.cu"
    VERBATIM)
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${module}.c)
endforeach()

add_library(xrt_kernels OBJECT ${sources})
target_include_directories(xrt_kernels PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(xrt_kernels PRIVATE xrt_cuda_headers)
