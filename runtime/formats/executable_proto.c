#include "runtime/formats/executable_proto.h"

#include "runtime/formats/damage.h"
#include "runtime/formats/foreign.h"
#include "runtime/formats/split_proto.h"
#include "runtime/formats/wire.h"

#define WRAPPER_NAME "xla.ExecutableAndOptionsProto"
#define EXECUTABLE_NAME "xla.gpu.GpuExecutableProto"

enum { WRAPPER_EXECUTABLE = 1, WRAPPER_LAST_FIELD = 3 };
enum { HLO_MODULE = 1, ASM_TEXT = 3, BINARY = 4, ALLOCATIONS = 10 };
/* XLA:CPU's CompilationResultProto has an enum where the GPU's message has a map. */
enum { CPU_OBJECT_KIND = 5 };
enum { FIRST_FIELD_TAG = 0x0a };

bool xrt_executable_proto_matches(xrt_bytes bytes) {
  return xrt_riegeli_matches(bytes) || (bytes.size && bytes.data[0] == FIRST_FIELD_TAG) ||
         xrt_wire_find_bytes(bytes, ALLOCATIONS).data;
}

/* Presents a plain message as a split proto of one part, named after what its fields suggest. */
static xrt_status read_plain(xrt_bytes bytes, bool may_be_wrapper, xrt_arena *arena,
                             xrt_split_proto *out_proto, xrt_error *error) {
  if (!xrt_executable_proto_matches(bytes)) {
    return xrt_fail(error, XRT_MALFORMED,
                    "this is not an XLA:GPU executable in any known form; to get one from a JAX "
                    "function, " XRT_COMPILE_REMEDY);
  }
  xrt_bytes rest = bytes;
  for (xrt_wire_field field; xrt_wire_take_field(&rest, &field);) {
    if (field.number > WRAPPER_LAST_FIELD) may_be_wrapper = false;
  }
  if (rest.size) return xrt_fail_truncated(error, "a protobuf field");
  xrt_bytes *part = XRT_NEW(arena, xrt_bytes, 1);
  if (!part) return xrt_fail_memory(error);
  *part = bytes;
  *out_proto =
      (xrt_split_proto){.message_name = xrt_bytes_of(may_be_wrapper ? WRAPPER_NAME : EXECUTABLE_NAME),
                        .parts = {.items = part, .count = 1}};
  return XRT_OK;
}

static xrt_status read_layer(xrt_bytes bytes, xrt_expansion *expansion, xrt_container *container,
                             xrt_split_proto *out_proto, xrt_error *error) {
  if (!xrt_riegeli_matches(bytes)) {
    return read_plain(bytes, !container->has_pjrt_wrapper, expansion->arena, out_proto, error);
  }
  return xrt_split_proto_read(bytes, expansion, out_proto, error);
}

static xrt_bytes find_field(const xrt_split_proto *proto, uint32_t number) {
  xrt_bytes value = proto->fields[number];
  for (size_t i = 0; i < proto->parts.count; i++) {
    xrt_bytes found = xrt_wire_find_bytes(proto->parts.items[i], number);
    if (found.size) value = found;
  }
  return value;
}

static xrt_status check_is_for_gpu(xrt_bytes message, xrt_error *error) {
  /* An HloModuleProto starts with its name, and an executable with a message. */
  xrt_bytes first = xrt_wire_find_bytes(message, HLO_MODULE);
  bool is_name = first.size > 0;
  for (size_t i = 0; is_name && i < first.size; i++) is_name = first.data[i] >= ' ';
  if (is_name) {
    return xrt_fail(error, XRT_MALFORMED,
                    "this is an HLO proto, not a compiled executable; " XRT_COMPILE_REMEDY);
  }
  xrt_wire_field kind;
  if (xrt_wire_find(message, CPU_OBJECT_KIND, PB_WT_VARINT, &kind)) {
    return xrt_fail(
        error, XRT_INCOMPATIBLE,
        "this executable was compiled for the CPU, and xrt runs only those for NVIDIA GPUs; compile "
        "it with a CUDA build of JAX, with its arguments or outputs placed on a GPU, or use xrt.export");
  }
  return XRT_OK;
}

xrt_status xrt_executable_proto_open(xrt_bytes bytes, xrt_expansion *expansion, xrt_container *container,
                                     xrt_error *error) {
  xrt_split_proto proto;
  XRT_TRY(read_layer(bytes, expansion, container, &proto, error));
  if (xrt_bytes_are(proto.message_name, WRAPPER_NAME)) {
    container->has_pjrt_wrapper = true;
    XRT_TRY(read_layer(find_field(&proto, WRAPPER_EXECUTABLE), expansion, container, &proto, error));
  }
  if (!xrt_bytes_are(proto.message_name, EXECUTABLE_NAME)) {
    return xrt_fail(error, XRT_MALFORMED, "this split proto holds a \"%.*s\", not an XLA:GPU executable",
                    XRT_BYTES_ARGS(proto.message_name));
  }
  if (proto.field_mask & ~(1U << ASM_TEXT | 1U << BINARY)) {
    return xrt_fail_damaged(error, "a field that is not a string is stored as one");
  }
  if (proto.parts.count == 1) XRT_TRY(check_is_for_gpu(proto.parts.items[0], error));
  container->parts = proto.parts.items;
  container->part_count = proto.parts.count;
  container->asm_text = proto.fields[ASM_TEXT];
  container->binary = proto.fields[BINARY];
  return XRT_OK;
}
