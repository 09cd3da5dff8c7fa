/* XLA's ThunkMetadataListProto. */
#include <inttypes.h>

#include "proto/thunk_metadata.pb.h"
#include "runtime/describe/writer.h"
#include "runtime/ir/program.h"

/* XLA calls the other kinds "k" and xrt's name in camel case. */
static const char *const irregular_kinds[][2] = {
    {"collective_group", "kGroup"},
    {"cudnn", "kCuDnn"},
    {"device_to_device_copy", "kCopy"},
    {"device_to_host_copy", "kCopy"},
    {"dynamic_memcpy", "kCopy"},
    {"host_to_device_copy", "kCopy"},
    {"memset32bit_value", "kMemset32BitValue"},
};

static xrt_bytes xla_kind(xrt_writer *writer, const char *name) {
  for (size_t i = 0; i < XRT_COUNT(irregular_kinds); i++) {
    if (strcmp(name, irregular_kinds[i][0]) == 0) return xrt_bytes_of(irregular_kinds[i][1]);
  }
  char camel[64] = "";
  size_t length = 0;
  for (const char *at = name; *at && length + 1 < sizeof camel; at++) {
    if (*at != '_') camel[length++] = (char)(at == name || at[-1] == '_' ? *at - 'a' + 'A' : *at);
  }
  return xrt_writer_string(writer, "k%s", camel);
}

xrt_status xrt_describe_thunk_metadata(const xrt_program *program, xrt_description **out_description,
                                       xrt_error *error) {
  XRT_WRITER(writer, out_description, error);
  XRT_REQUIRE(program, error);
  xla_ThunkMetadataListProto list = {0};
  xrt_write_line(&writer, "Thunk      Id  %-22s  Annotation", "Kind");
  for (size_t i = 0; i < program->info.thunk_count; i++) {
    const xrt_thunk *thunk = program->thunks[i];
    xla_ThunkMetadataProto metadata = {
        .has_thunk_info = true,
        .thunk_info = {.profile_annotation = xrt_writer_string(&writer, "%s", thunk->annotation),
                       .execution_stream_id = thunk->stream_id,
                       .thunk_id = thunk->id},
        .thunk_kind = xla_kind(&writer, thunk->kind->name),
    };
    xrt_write_line(&writer, "%5zu  %6" PRId64 "  %-22.*s  %s", i, thunk->id,
                   XRT_BYTES_ARGS(metadata.thunk_kind), thunk->annotation);
    xrt_writer_add(&writer, &list.thunk_metadata, XRT_ENCODE(&writer, xla_ThunkMetadataProto, &metadata));
  }
  return xrt_writer_finish(&writer, XRT_ENCODE(&writer, xla_ThunkMetadataListProto, &list), out_description,
                           error);
}
