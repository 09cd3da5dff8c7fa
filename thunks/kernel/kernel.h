/* A kernel launch, with its parameters laid out once so that a request only stores addresses. */
#pragma once

#include "proto/kernel.pb.h"
#include "runtime/thunk/loader.h"
#include "thunks/kernel/tensor_map.h"

/* A place in the parameters' values that gets a slice's address, or its tensor map. */
typedef struct {
  xrt_slice slice;
  size_t at;
  const xrt_tensor_map *map;
} xrt_patch;

typedef struct {
  size_t at;
  xrt_bytes data; /* Its initial value; with no data, zeros of this size. */
} xrt_parameter;

typedef struct {
  xrt_patch *pointers, *maps;
  size_t pointer_count, map_count;
  xrt_slice *zeroed;
  size_t zeroed_count;
  xrt_parameter *parameters;
  size_t parameter_count, value_bytes;
  uint32_t module;
  const char *name;
  xrt_launch launch; /* All but the function and the parameters. */
} xrt_kernel;

/* What the messages have in common. */
typedef struct {
  xrt_pb_list slices, tensor_maps;
  xrt_pb_numbers written, zeroed;
  xrt_bytes name;
  const xla_Dim3DProto *grid, *block, *cluster;
  int64_t shared_bytes;
  bool use_pdl;
} xrt_kernel_fields;

/* Sets the kernel's name and launch, and the thunk's detail. */
xrt_status xrt_kernel_read_launch(xrt_decoder *decoder, const xrt_kernel_fields *fields, xrt_kernel *kernel);

/* For a thunk that names a kernel inside XLA's library. Only top-k does, so thunks/sort defines this. */
xrt_status xrt_decode_in_process_kernel(xrt_decoder *decoder, xrt_thunk *thunk,
                                        const xla_CustomKernelThunkProto *proto);

xrt_status xrt_kernel_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state);
xrt_status xrt_kernel_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                              void **out_state);
xrt_status xrt_kernel_enqueue(xrt_run *run, const xrt_thunk *thunk);
