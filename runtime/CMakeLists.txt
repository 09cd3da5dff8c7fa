file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/thunks/*.c)

add_library(xrt_objects OBJECT ${sources})
target_include_directories(xrt_objects PRIVATE include ${PROJECT_SOURCE_DIR} ${XRT_CODECS_INCLUDE_DIRS}
                                              ${XRT_XXHASH})
target_compile_options(xrt_objects PRIVATE -ffunction-sections -fdata-sections -fno-semantic-interposition)
target_link_libraries(xrt_objects PRIVATE xrt_cuda_headers xrt_proto)

set(objects $<TARGET_OBJECTS:xrt_objects> $<TARGET_OBJECTS:xrt_proto> $<TARGET_OBJECTS:xrt_kernels>)
add_library(xrt SHARED ${objects})
add_library(xrt_static STATIC ${objects})
add_library(xrt::xrt ALIAS xrt)
add_library(xrt::xrt_static ALIAS xrt_static)

if(XRT_STATIC_CXX)
  # Coming first, these leave --as-needed no reason to keep the shared ones.
  target_link_libraries(xrt PRIVATE ${XRT_SNAPPY_ARCHIVE} ${XRT_HIGHWAYHASH_ARCHIVE} ${XRT_CXX_ARCHIVE})
  # __gnu_cxx::__freeres releases libstdc++'s reserve for exceptions, which each dlclose would otherwise leak.
  target_link_options(xrt PRIVATE -static-libgcc LINKER:-fini=_ZN9__gnu_cxx9__freeresEv)
endif()

foreach(library xrt xrt_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE
    "$<BUILD_INTERFACE:${XRT_CODECS_LINK_LIBRARIES};${XRT_HIGHWAYHASH};${XRT_NANOPB}>"
    "$<INSTALL_INTERFACE:${XRT_LIBRARY_NAMES}>" Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()

set_target_properties(xrt_static PROPERTIES OUTPUT_NAME xrt)
set_target_properties(xrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                     LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libxrt.map)
target_link_options(xrt PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libxrt.map
                                LINKER:--gc-sections LINKER:--as-needed LINKER:-Bsymbolic-functions)
