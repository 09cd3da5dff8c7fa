/* Decoding a thunk. Nothing in the file is trusted: a thunk checks whatever it will hand to CUDA against the
 * sizes of its slices. Views of the file and the arena live as long as the program. */
#pragma once

#include "runtime/formats/message.h"
#include "runtime/formats/shape.h"
#include "runtime/ir/thunk.h"

/* Maps the allocation numbers of embedded thunks, which have a table of their own. */
typedef struct {
  const xrt_slice *slices;
  size_t count;
} xrt_allocation_table;

struct xrt_decoder {
  xrt_arena *arena;
  xrt_error *error;
  const xrt_program_info *program; /* Its name, target and device counts are known by now. */
  const xrt_registry *registry;    /* May be NULL. Valid only while decoding. */
  uint32_t loop_depth;
};

#define xrt_malformed(decoder, ...) xrt_fail((decoder)->error, XRT_MALFORMED, __VA_ARGS__)

/* Notes something that the program needs and xrt lacks, with its remedy, and returns XRT_OK unless out of
 * memory. The thunk then stops decoding; the load goes on, to report all such things at once. */
xrt_status xrt_decode_missing(xrt_decoder *decoder, const char *format, ...) XRT_PRINTF(2);

/* Decodes a message of a thunk into a zeroed struct, and notes any field in it that proto/ lacks. */
xrt_status xrt_decode_message(xrt_decoder *decoder, xrt_bytes bytes, const pb_msgdesc_t *fields,
                              const char *name, void *message);
#define XRT_DECODE(decoder, bytes, type, message) \
  xrt_decode_message(decoder, bytes, type##_fields, #type, (type *){message})

/* Declares `variable` as the thunk's zeroed data, or returns from the function. */
#define XRT_THUNK_DATA(decoder, thunk, type, variable)               \
  __typeof__(type) *(variable) = XRT_NEW((decoder)->arena, type, 1); \
  if (!(variable)) return xrt_fail_memory((decoder)->error);         \
  (thunk)->data = (variable)

/* Decodes a slice, shaped or not, and declares the thunk's use of it. An absent field gives an absent slice.
 */
xrt_status xrt_decode_slice(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access, xrt_slice *out_slice);
/* The same for a ShapedSliceProto, which must be large enough for its shape. */
xrt_status xrt_decode_shaped(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access, xrt_slice *out_slice,
                             xrt_shape *out_shape);
/* The two halves of xrt_decode_slice. `out_shape`, unless NULL, gets the encoded shape if there is one. */
xrt_status xrt_decode_unused_slice(xrt_decoder *decoder, xrt_bytes bytes, xrt_slice *out_slice,
                                   xrt_bytes *out_shape);
xrt_status xrt_decode_use(xrt_decoder *decoder, xrt_slice slice, xrt_access access);
/* Declares a slice in which the thunk leaves nothing of meaning, whether or not it is declared already. */
xrt_status xrt_decode_workspace(xrt_decoder *decoder, xrt_slice slice);

/* Fails unless the slice has `size` bytes. `what` names it in the message. */
xrt_status xrt_decode_require(xrt_decoder *decoder, xrt_slice slice, uint64_t size, const char *what);
xrt_memory xrt_decode_memory_of(const xrt_decoder *decoder, xrt_slice slice);
/* The largest power of two, up to 256, that the slice's address is always a multiple of. */
uint32_t xrt_decode_alignment_of(const xrt_decoder *decoder, xrt_slice slice);

/* Whether a thunk after `earlier`, up to and including this one, uses any of the slice's bytes. */
bool xrt_decode_is_used_since(const xrt_decoder *decoder, const xrt_thunk *earlier, xrt_slice slice);
/* The buffer of the send or receive with this HLO name, if it is an input or output; otherwise absent. */
xrt_status xrt_decode_lost_buffer(xrt_decoder *decoder, xrt_bytes name, bool is_sent, xrt_slice *out_slice);

/* Sets the thunk's detail. */
xrt_status xrt_decode_detail(xrt_decoder *decoder, const char *format, ...) XRT_PRINTF(2);
/* Lists a library, such as "cuBLAS", among those that the program needs. */
xrt_status xrt_decode_needs(xrt_decoder *decoder, const char *library);

/* Decodes the thunk's next child sequence from a ThunkSequenceProto, or from a list of ThunkProtos. With a
 * table, the children's allocation numbers are positions in it. */
xrt_status xrt_decode_sequence(xrt_decoder *decoder, xrt_bytes bytes, const xrt_allocation_table *table);
xrt_status xrt_decode_thunks(xrt_decoder *decoder, xrt_pb_list thunks, const xrt_allocation_table *table);

/* A window of `size` bytes in `whole`, which the thunk places with xrt_run_place_view before it runs its
 * children. `offset_bits` is the OR of its possible offsets. Using the view counts as using the whole.
 * `motion` is NULL if only the host can tell where the window is. */
xrt_status xrt_decode_view(xrt_decoder *decoder, xrt_slice whole, uint64_t size, uint64_t offset_bits,
                           const xrt_view_motion *motion, xrt_slice *out_view);
bool xrt_decode_is_written(const xrt_decoder *decoder, xrt_slice view);

/* Scratch memory for this thunk alone, aligned to 256 bytes. It holds nothing between requests. */
xrt_status xrt_decode_reserve(xrt_decoder *decoder, uint64_t size, xrt_slice *out_slice);

/* Turn XLA's ids into small numbers. Ids in different spaces are unrelated. Stream 0 of XRT_IDS_LEGACY is the
 * main stream, whose index is 0. */
typedef enum {
  XRT_IDS_LEGACY,
  XRT_IDS_COMPUTE,
  XRT_IDS_COMMUNICATION,
  XRT_IDS_COPY,
  XRT_IDS_LOCALITY
} xrt_id_space;
xrt_status xrt_decode_stream(xrt_decoder *decoder, xrt_id_space space, uint64_t id, uint32_t *out_index);
xrt_status xrt_decode_event(xrt_decoder *decoder, xrt_id_space space, uint64_t id, uint32_t *out_event);

/* Numbers a module for xrt_load_function; identical ones share a number. Module 0 is the executable's own. */
xrt_status xrt_decode_module(xrt_decoder *decoder, xrt_bytes image, bool is_ptx, uint32_t *out_module);

/* The serialized cuDNN graph with this fingerprint; no data if the file has none. */
xrt_bytes xrt_decode_dnn_graph(const xrt_decoder *decoder, xrt_bytes fingerprint);

/* Whether the custom call that the thunk came from allows TF32. False if the HLO module lacks it. */
xrt_status xrt_decode_allows_tf32(xrt_decoder *decoder, const xrt_thunk *thunk, bool *out_allows);

/* The program's one zeroed object of `size` bytes for `key`, which is any static address: state that the
 * thunks of a family have in common. */
xrt_status xrt_decode_share(xrt_decoder *decoder, const void *key, size_t size, void **out_object);

/* The thunk that encloses this one, or NULL; pass the result back to go further out. */
const xrt_thunk *xrt_decode_enclosing(const xrt_decoder *decoder, const xrt_thunk *thunk);
