/* What an executable was compiled for: the vendor, the GPU and the number of devices. */
#include "runtime/import/decoding.h"

enum { MAX_DEVICES = 1 << 20 };

static xrt_status refuse_other_kinds(const xla_GpuExecutableProto *proto, xrt_error *error) {
  const xla_GpuComputeCapabilityProto *capability = &proto->gpu_compute_capability;
  if (capability->has_rocm_compute_capability) {
    return xrt_fail(error, XRT_INCOMPATIBLE,
                    "this is a ROCm executable, for AMD's %.*s; compile it for an NVIDIA GPU",
                    XRT_BYTES_ARGS(capability->rocm_compute_capability.gcn_arch_name));
  }
  if (capability->has_oneapi_compute_capability) {
    return xrt_fail(error, XRT_INCOMPATIBLE,
                    "this is a oneAPI executable, for an Intel GPU; compile it for an NVIDIA GPU");
  }
  if (!proto->has_buffer_allocations) {
    return xrt_fail(
        error, XRT_UNSUPPORTED,
        "this is a legacy executable with no thunks, which only XLA's compiler can run; compile it "
        "with xla_gpu_experimental_aot_compiled_thunks=true, or with JAX 0.10.1 or later");
  }
  return XRT_OK;
}

static xrt_status read_architecture(const xla_CudaComputeCapabilityProto *cuda, xrt_program *program,
                                    xrt_error *error) {
  static const char *const suffixes[] = {
      [XRT_TARGET_PORTABLE] = "", [XRT_TARGET_FAMILY] = "f", [XRT_TARGET_EXACT] = "a"};
  if (cuda->major < 1 || cuda->major > 99 || cuda->minor < 0 || cuda->minor > 9) {
    return xrt_fail(error, XRT_MALFORMED, "the executable names no CUDA compute capability");
  }
  switch (cuda->feature_extension) {
    case xla_CudaComputeCapabilityProto_FeatureExtension_ACCELERATED_FEATURES:
      program->target_scope = XRT_TARGET_EXACT;
      break;
    case xla_CudaComputeCapabilityProto_FeatureExtension_FAMILY_COMPATIBLE_FEATURES:
      program->target_scope = XRT_TARGET_FAMILY;
      break;
    default:
      program->target_scope = XRT_TARGET_PORTABLE;
  }
  program->info.compute_major = cuda->major;
  program->info.compute_minor = cuda->minor;
  program->info.target = xrt_arena_format(&program->arena, "sm_%d%d%s", cuda->major, cuda->minor,
                                          suffixes[program->target_scope]);
  return program->info.target ? XRT_OK : xrt_fail_memory(error);
}

static xrt_status read_device_counts(xrt_program *program, xrt_error *error) {
  xla_HloModuleProtoWithConfig hlo = {0};
  XRT_TRY(XRT_PB_DECODE(&program->arena, program->hlo_module_with_config, xla_HloModuleProtoWithConfig, &hlo,
                        error));
  int64_t replicas = XRT_MAX(hlo.config.replica_count, 1);
  int64_t partitions = XRT_MAX(hlo.config.num_partitions, 1);
  if (replicas > MAX_DEVICES / partitions) {
    return xrt_fail(error, XRT_MALFORMED, "%lld replicas of %lld partitions pass the limit of %d devices",
                    (long long)replicas, (long long)partitions, MAX_DEVICES);
  }
  program->info.replica_count = (uint32_t)replicas;
  program->info.partition_count = (uint32_t)partitions;
  return XRT_OK;
}

xrt_status xrt_read_target(xrt_decoding *decoding) {
  xrt_program *program = decoding->program;
  xrt_error *error = decoding->decoder.error;
  XRT_TRY(refuse_other_kinds(&decoding->proto, error));
  XRT_TRY(read_architecture(&decoding->proto.gpu_compute_capability.cuda_compute_capability, program, error));
  program->info.name = xrt_arena_string(&program->arena, decoding->proto.module_name);
  if (!program->info.name) return xrt_fail_memory(error);
  return read_device_counts(program, error);
}
