/* What several thunks have in common: streams, events, modules, cuDNN graphs and their families' state. */
#include "runtime/formats/cubin.h"
#include "runtime/import/decoding.h"

enum { MAX_STREAMS = 256 };

static xrt_status number_id(xrt_decoder *decoder, xrt_map *map, xrt_id_space space, uint64_t id,
                            uint32_t *count, uint32_t *out_number) {
  const uint64_t key[] = {space, id};
  size_t number = *count;
  if (!xrt_map_intern_copy(map, decoder->arena, XRT_KEY(key), &number))
    return xrt_fail_memory(decoder->error);
  *count += number == *count;
  *out_number = (uint32_t)number;
  return XRT_OK;
}

xrt_status xrt_decode_stream(xrt_decoder *decoder, xrt_id_space space, uint64_t id, uint32_t *out_index) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  *out_index = 0;
  if (space == XRT_IDS_LEGACY && id == 0) return XRT_OK;
  XRT_TRY(number_id(decoder, &decoding->streams, space, id, &decoding->program->stream_count, out_index));
  return *out_index < MAX_STREAMS
             ? XRT_OK
             : xrt_malformed(decoder, "the program passes the limit of %d streams", MAX_STREAMS);
}

xrt_status xrt_decode_event(xrt_decoder *decoder, xrt_id_space space, uint64_t id, uint32_t *out_event) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  return number_id(decoder, &decoding->events, space, id, &decoding->program->event_count, out_event);
}

static xrt_status add_module(xrt_decoding *decoding, xrt_module module) {
  xrt_program *program = decoding->program;
  if (module.cubin.size) XRT_TRY(xrt_cubin_check(module.cubin, decoding->decoder.error));
  xrt_module *added = XRT_APPEND(&program->arena, program->modules, program->module_count);
  if (!added) return xrt_fail_memory(decoding->decoder.error);
  *added = module;
  return XRT_OK;
}

xrt_status xrt_decode_module(xrt_decoder *decoder, xrt_bytes image, bool is_ptx, uint32_t *out_module) {
  xrt_decoding *decoding = xrt_decoding_of(decoder);
  size_t number = decoding->program->module_count;
  if (!image.size) return xrt_malformed(decoder, "its kernel has no code");
  if (!xrt_map_find(&decoding->modules, image, &number)) {
    XRT_TRY(add_module(decoding, is_ptx ? (xrt_module){.ptx = image} : (xrt_module){.cubin = image}));
    if (!xrt_map_intern(&decoding->modules, decoder->arena, image, &number))
      return xrt_fail_memory(decoder->error);
  }
  *out_module = (uint32_t)number;
  return XRT_OK;
}

xrt_status xrt_read_own_module(xrt_decoding *decoding) {
  xrt_decoder *decoder = &decoding->decoder;
  xrt_pb_list graphs = decoding->proto.dnn_compiled_graphs;
  /* Each entry of the list is replaced by its value, which the map then finds by position. */
  for (size_t i = 0; i < graphs.count; i++) {
    xla_DnnCompiledGraphsEntry entry = {0};
    size_t position = i;
    XRT_TRY(
        XRT_PB_DECODE(decoder->arena, graphs.items[i], xla_DnnCompiledGraphsEntry, &entry, decoder->error));
    graphs.items[i] = entry.value;
    if (!xrt_map_intern(&decoding->dnn_graphs, decoder->arena, entry.key, &position)) {
      return xrt_fail_memory(decoder->error);
    }
  }
  return add_module(decoding, (xrt_module){decoding->proto.binary, decoding->proto.asm_text});
}

xrt_bytes xrt_decode_dnn_graph(const xrt_decoder *decoder, xrt_bytes fingerprint) {
  const xrt_decoding *decoding = xrt_decoding_of(decoder);
  size_t position;
  if (!xrt_map_find(&decoding->dnn_graphs, fingerprint, &position)) return (xrt_bytes){0};
  return decoding->proto.dnn_compiled_graphs.items[position];
}

xrt_status xrt_decode_share(xrt_decoder *decoder, const void *key, size_t size, void **out_object) {
  *out_object = xrt_map_object(&xrt_decoding_of(decoder)->shares, decoder->arena, XRT_KEY(key), size);
  return *out_object ? XRT_OK : xrt_fail_memory(decoder->error);
}
