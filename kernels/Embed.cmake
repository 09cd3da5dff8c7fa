# Assembles MODULE.ptx for each of ARCHITECTURES, and writes MODULE.c.

# nvcc stamps its own PTX version, which older drivers refuse. ptxas then checks that 8.0 is enough.
file(READ ${MODULE}.ptx ptx)
string(REGEX REPLACE "\\.version [0-9.]+" ".version 8.0" ptx "${ptx}")
string(REGEX REPLACE "\\.pragma \"used_bytes_mask [0-9]+\";" "" ptx "${ptx}") # A hint from 8.3, for sanitizers.
file(WRITE ${MODULE}.ptx "${ptx}")

set(arrays "")
set(images "")
macro(embed architecture file)
  execute_process(COMMAND ${ZSTD} -19 -q -f ${file} COMMAND_ERROR_IS_FATAL ANY)
  file(SIZE ${file} size)
  file(READ ${file}.zst hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  set(name image_${architecture})
  string(APPEND arrays "static const uint8_t ${name}[] = {${bytes}};\n")
  string(APPEND images "    {${architecture}, ${size}, {${name}, sizeof ${name}}},\n")
endmacro()

string(REPLACE "," ";" ARCHITECTURES "${ARCHITECTURES}")
foreach(architecture IN LISTS ARCHITECTURES)
  set(cubin ${MODULE}.sm_${architecture}.cubin)
  execute_process(COMMAND ${PTXAS} -arch=sm_${architecture} -o ${cubin} ${MODULE}.ptx COMMAND_ERROR_IS_FATAL ANY)
  embed(${architecture} ${cubin})
endforeach()
embed(0 ${MODULE}.ptx)

file(WRITE ${MODULE}.c "#include \"runtime/device/builtin.h\"\n\n${arrays}"
     "static const xrt_builtin_image images[] = {\n${images}};\n"
     "const xrt_builtin xrt_kernels_${MODULE} = {images, XRT_COUNT(images)};\n")
