pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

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
    fat_binary.c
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
  LIBRARIES ${CMAKE_DL_LIBS} PkgConfig::ZSTD xrt_ptx
  ALIASES libcuda.so.1 libcuda.so)
