/* Descriptions of targets, devices and programs. */
#ifndef XRT_DESCRIBE_H
#define XRT_DESCRIBE_H

#include "device.h"
#include "program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Descriptions: as text, and as messages in XLA's and TensorFlow's schemas. ---- */

/* It does not depend on the objects that it describes. */
typedef struct xrt_description {
  const char *text;  /* Whole lines, with '?' for the control codes in names. */
  const void *proto; /* A binary protobuf message, of the type that each call names. */
  size_t proto_size;
} xrt_description;

XRT_API void xrt_description_destroy(xrt_description *description);

/* What JAX needs to compile for a GPU that it cannot see. Set either `preset` or `device`. */
typedef struct xrt_target_options {
  size_t struct_size;
  const char *preset; /* Such as "h100" or "l40s". docs/descriptions.md lists them. */
  const xrt_device *device;
  /* The release that will compile, such as "0.12.1". From 0.10 it also gets the NVLinks, which allow
   * collective kernels, and from 0.12 CUB's version, which allows radix sorts. NULL gives what every release
   * accepts. */
  const char *jax_version;
} xrt_target_options;

/* A GpuTargetConfigProto. The text is the same message in protobuf's text format, as JAX takes it. */
XRT_API XRT_CHECKED xrt_status xrt_describe_target(const xrt_target_options *options,
                                                   xrt_description **out_description, xrt_error *error);

/* Every GPU of the device's backend, as a list: a message whose repeated field 1 is a DeviceAttributes. Their
 * global ids count up from `first_global_id`; if that is negative, they have none. */
XRT_API XRT_CHECKED xrt_status xrt_describe_devices(const xrt_device *device, int64_t first_global_id,
                                                    xrt_description **out_description, xrt_error *error);

/* Where a rank runs. */
typedef struct xrt_site {
  uint32_t process;
  int32_t ordinal;
  const char *machine; /* Only for the text; may be NULL. */
} xrt_site;

/* DTensor's MeshProto of replicas and partitions, as `process` sees it. Takes a site for each rank. */
XRT_API XRT_CHECKED xrt_status xrt_describe_mesh(const xrt_program *program, const xrt_site *sites,
                                                 size_t site_count, uint32_t process,
                                                 xrt_description **out_description, xrt_error *error);

/* A list of DTensor's LayoutProto: one for the whole array of each input, and then of each output. */
XRT_API XRT_CHECKED xrt_status xrt_describe_layouts(const xrt_program *program,
                                                    xrt_description **out_description, xrt_error *error);

/* A ThunkMetadataListProto, in the order of xrt_program_get_thunk. */
XRT_API XRT_CHECKED xrt_status xrt_describe_thunk_metadata(const xrt_program *program,
                                                           xrt_description **out_description,
                                                           xrt_error *error);

/* A ControlFlowContextDef: the program as a branch with no predicate, in which its loops and branches nest.
 * `max_loop_iterations` is as in xrt_context_options. */
XRT_API XRT_CHECKED xrt_status xrt_describe_control_flow(const xrt_program *program,
                                                         uint64_t max_loop_iterations,
                                                         xrt_description **out_description, xrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
