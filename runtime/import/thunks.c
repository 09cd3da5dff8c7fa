/* The thunk tree: each thunk's envelope, and the choice of its kind. */
#include "runtime/formats/wire.h"
#include "runtime/import/decoding.h"

/* Fields of ThunkProto. */
enum { INFO_FIELD = 1 };
enum { FIRST_NVSHMEM_CASE = 50, LAST_NVSHMEM_CASE = 55 };

static const xrt_thunk_kind unknown_kind = {.name = "unknown"};

typedef struct {
  xrt_bytes info, payload;
  uint32_t number, unknown;
  bool is_renumbered;
} envelope;

static xrt_status open_envelope(xrt_decoding *decoding, xrt_bytes bytes, envelope *out) {
  *out = (envelope){0};
  for (xrt_wire_field entry; xrt_wire_take_field(&bytes, &entry);) {
    bool is_message = entry.type == PB_WT_STRING;
    uint32_t number =
        decoding->may_have_old_cases ? xrt_legacy_case_number(entry.number, entry.bytes) : entry.number;
    if (is_message && number == INFO_FIELD) {
      out->info = entry.bytes;
    } else if (is_message && xrt_thunk_kind_find(number)) {
      if (out->number) return xrt_malformed(&decoding->decoder, "a thunk is of two kinds");
      out->number = number;
      out->is_renumbered = number != entry.number;
      out->payload = entry.bytes;
    } else if (!out->unknown) {
      out->unknown = entry.number;
    }
  }
  return bytes.size ? xrt_malformed(&decoding->decoder, "damaged or truncated thunk") : XRT_OK;
}

static xrt_status report_unknown_kind(xrt_decoder *decoder, uint32_t number) {
  if (number == 0) return xrt_malformed(decoder, "it is of no kind");
  if (number >= FIRST_NVSHMEM_CASE && number <= LAST_NVSHMEM_CASE) {
    return xrt_decode_missing(
        decoder, "NVSHMEM (thunk kind %u); compile without xla_gpu_experimental_enable_nvshmem", number);
  }
  return xrt_decode_missing(decoder, "unknown thunk kind %u; upgrade xrt, or compile with an earlier JAX",
                            number);
}

static xrt_status report_unknown_field(xrt_decoder *decoder, uint32_t number, const char *name) {
  if (!number || xrt_decoding_of(decoder)->allow_unknown_fields) return XRT_OK;
  return xrt_decode_missing(
      decoder, "unknown field %u in %s, which may change results; upgrade xrt, or allow unknown fields",
      number, name + strlen("xla_"));
}

xrt_status xrt_decode_message(xrt_decoder *decoder, xrt_bytes bytes, const pb_msgdesc_t *fields,
                              const char *name, void *message) {
  uint32_t unknown = 0;
  XRT_TRY(xrt_pb_decode(decoder->arena, bytes, fields, message, &unknown, decoder->error));
  return report_unknown_field(decoder, unknown, name);
}

static xrt_status read_info(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_ThunkInfoProto info = {0};
  uint32_t unknown = 0;
  XRT_TRY(xrt_pb_decode(decoder->arena, bytes, xla_ThunkInfoProto_fields, &info, &unknown, decoder->error));
  thunk->id = info.thunk_id;
  thunk->stream_id = info.execution_stream_id;
  const char *annotation = xrt_arena_string(decoder->arena, info.profile_annotation);
  if (!annotation) return xrt_fail_memory(decoder->error);
  thunk->annotation = annotation;
  thunk->instruction =
      xrt_source_find_instruction(&xrt_decoding_of(decoder)->program->source, info.profile_annotation);
  return report_unknown_field(decoder, unknown, "xla_ThunkInfoProto");
}

static xrt_status read_thunk(xrt_decoding *decoding, xrt_bytes bytes, xrt_thunk *thunk) {
  xrt_decoder *decoder = &decoding->decoder;
  envelope opened;
  XRT_TRY(open_envelope(decoding, bytes, &opened));
  XRT_TRY(read_info(decoder, opened.info, thunk));
  if (!opened.number) return report_unknown_kind(decoder, opened.unknown);
  XRT_TRY(report_unknown_field(decoder, opened.unknown, "xla_ThunkProto"));
  thunk->kind = xrt_thunk_kind_find(opened.number);
  thunk->traits = thunk->kind->traits;
  if (xrt_legacy_case_is_unreadable(opened.number, opened.is_renumbered, opened.payload)) {
    return xrt_decode_missing(decoder,
                              "the CUB sorts and collectives of JAX 0.9.0; compile with JAX 0.9.2 or later");
  }
  const xrt_thunk_kind *kind = thunk->kind;
  XRT_TRY(kind->decode(decoder, opened.payload, thunk));
  if (thunk->kind != kind) thunk->traits |= thunk->kind->traits;
  if (!thunk->graph_reason) thunk->graph_reason = thunk->host_reason;
  if (!thunk->body_reason) thunk->body_reason = thunk->graph_reason;
  if (!thunk->stream_id || thunk->traits & XRT_THUNK_OWN_STREAM) return XRT_OK;
  return xrt_decode_stream(decoder, XRT_IDS_LEGACY, (uint64_t)thunk->stream_id, &thunk->stream_index);
}

static xrt_status add_thunk(xrt_decoding *decoding, xrt_thunk **out_thunk) {
  *out_thunk = XRT_NEW(decoding->decoder.arena, xrt_thunk, 1);
  if (!*out_thunk) return xrt_fail_memory(decoding->decoder.error);
  **out_thunk = (xrt_thunk){.kind = &unknown_kind, .annotation = ""};
  return xrt_program_add_thunk(decoding->program, *out_thunk, decoding->decoder.error);
}

/* What is unsupported joins the list of missing things. So does damage in a thunk that is on that list
 * already, since a field that xrt does not know is then the likelier cause. */
static xrt_status read_in_frame(xrt_decoding *decoding, xrt_bytes bytes, xrt_frame *frame) {
  xrt_decoder *decoder = &decoding->decoder;
  xrt_frame *outer = decoding->frame;
  decoding->frame = frame;
  xrt_status status = read_thunk(decoding, bytes, frame->thunk);
  if (status == XRT_UNSUPPORTED) status = xrt_decode_missing(decoder, "%s", decoder->error->message);
  if (status == XRT_MALFORMED && frame->lacks_something) status = XRT_OK;
  if (status != XRT_OK) xrt_thunk_blame(frame->thunk, decoder->error);
  decoding->frame = outer;
  return status;
}

static xrt_status read_list(xrt_decoding *decoding, xrt_pb_list thunks, const xrt_allocation_table *table,
                            xrt_sequence *sequence) {
  xrt_program *program = decoding->program;
  const xrt_frame *outer = decoding->frame;
  *sequence = (xrt_sequence){XRT_NEW(&program->arena, xrt_thunk *, thunks.count)};
  if (!sequence->thunks) return xrt_fail_memory(decoding->decoder.error);
  for (size_t i = 0; i < thunks.count; i++) {
    xrt_frame frame = {.table = table, .depth = outer ? outer->depth + 1 : 1};
    XRT_TRY(add_thunk(decoding, &frame.thunk));
    sequence->thunks[sequence->count++] = frame.thunk;
    if (outer) {
      program->thunk_infos[frame.thunk->index].parent = outer->thunk->index;
      program->thunk_infos[frame.thunk->index].branch = outer->thunk->child_count - 1;
    }
    XRT_TRY(read_in_frame(decoding, thunks.items[i], &frame));
  }
  return XRT_OK;
}

xrt_status xrt_decode_thunks(xrt_decoder *decoder, xrt_pb_list thunks, const xrt_allocation_table *table) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  const xrt_frame *frame = decoding->frame;
  if (frame->depth == XRT_MAX_THUNK_DEPTH) {
    return xrt_malformed(decoder, "thunks nest more than %d deep", XRT_MAX_THUNK_DEPTH);
  }
  xrt_sequence *sequence = XRT_APPEND(decoder->arena, frame->thunk->children, frame->thunk->child_count);
  if (!sequence) return xrt_fail_memory(decoder->error);
  bool is_loop = frame->thunk->traits & XRT_THUNK_LOOP;
  decoder->loop_depth += is_loop;
  xrt_status status = read_list(decoding, thunks, table ? table : frame->table, sequence);
  decoder->loop_depth -= is_loop;
  return status;
}

xrt_status xrt_decode_sequence(xrt_decoder *decoder, xrt_bytes bytes, const xrt_allocation_table *table) {
  xla_ThunkSequenceProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_ThunkSequenceProto, &proto));
  return xrt_decode_thunks(decoder, proto.thunks, table);
}

const xrt_thunk *xrt_decode_enclosing(const xrt_decoder *decoder, const xrt_thunk *thunk) {
  const xrt_program *program = xrt_decoding_of(decoder)->program;
  int64_t parent = program->thunk_infos[thunk->index].parent;
  return parent < 0 ? NULL : program->thunks[parent];
}

xrt_status xrt_read_thunks(xrt_decoding *decoding) {
  xla_GpuExecutableProto *proto = &decoding->proto;
  decoding->program->stream_count = 1;
  xrt_pb_list roots =
      proto->thunk.data && !proto->thunks.count ? (xrt_pb_list){&proto->thunk, 1} : proto->thunks;
  return read_list(decoding, roots, NULL, &decoding->program->root);
}
