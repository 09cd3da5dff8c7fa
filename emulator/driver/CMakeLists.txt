xrt_add_emulator_library(xrt_emulator
  SOURCES
    allocations.c
    base.c
    calls.c
    capture.c
    clock.c
    context.c
    copy.c
    cubin.c
    device.c
    errors.c
    event.c
    function.c
    graph.c
    graph_exec.c
    graph_launch.c
    graph_nodes.c
    graph_query.c
    graph_update.c
    handles.c
    host_function.c
    kernel.c
    launch.c
    library.c
    memory.c
    memset.c
    module.c
    proc_address.c
    races.c
    scheduler.c
    settings.c
    stream.c
    stream_value.c
    task.c
    tensor_map.c
    trace.c
    virtual_memory.c
    work.c
  LIBRARIES ${CMAKE_DL_LIBS} $<TARGET_NAME_IF_EXISTS:xrt_ptx>
  ALIASES libcuda.so.1 libcuda.so)
if(NOT TARGET xrt_ptx)
  foreach(name module_parse module_destroy module_global_count module_global module_bind_globals
          module_kernel_count module_kernel kernel_describe kernel_prepare kernel_launch)
    target_link_options(xrt_emulator PRIVATE LINKER:--defsym=ptx_${name}=0)
  endforeach()
endif()
