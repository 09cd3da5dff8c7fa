/* Stream memory operations: writing a word, and waiting for one. */
#include <inttypes.h>

#include "emulator/driver/races.h"
#include "emulator/driver/stream.h"

#define COMPARISON_MASK 3U

typedef struct {
  work work;
  emu_range word;
  uint64_t value;
  unsigned comparison;
} value_work;

static bool is_satisfied(const value_work *wait) {
  const bool wide = wait->word.bytes == sizeof(uint64_t);
  const uint64_t seen = wide ? __atomic_load_n((const uint64_t *)wait->word.address, __ATOMIC_ACQUIRE)
                             : __atomic_load_n((const uint32_t *)wait->word.address, __ATOMIC_ACQUIRE);
  switch (wait->comparison) {
    case CU_STREAM_WAIT_VALUE_GEQ: /* it wraps around */
      return wide ? (int64_t)(seen - wait->value) >= 0 : (int32_t)(seen - wait->value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
      return seen == wait->value;
    case CU_STREAM_WAIT_VALUE_AND:
      return seen & wait->value;
    default:
      return (seen | wait->value) != (wide ? UINT64_MAX : UINT32_MAX);
  }
}

static CUresult run_value(const work *self, task *running) {
  const value_work *operation = (const value_work *)self;
  LOCK();
  if (allocation_check_range(&operation->word, self->context) != CUDA_SUCCESS) {
    return emu_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "%s: %s", self->name, emu_error_detail());
  }
  void *word = host_pointer((uintptr_t)operation->word.address);
  if (!operation->word.written) {
    if (is_satisfied(operation)) return CUDA_SUCCESS;
    return emu_fail(CUDA_ERROR_NOT_READY, "it waits for the value %" PRIu64 " at %p", operation->value, word);
  }
  if (running && allocation_is_on_host(allocation_find((uintptr_t)word))) races_show_host(running);
  if (operation->word.bytes == sizeof(uint64_t)) {
    __atomic_store_n((uint64_t *)word, operation->value, __ATOMIC_RELEASE);
  } else {
    __atomic_store_n((uint32_t *)word, (uint32_t)operation->value, __ATOMIC_RELEASE);
  }
  return CUDA_SUCCESS;
}

static bool describe_value(const work *self) {
  const value_work *operation = (const value_work *)self;
  emu_trace_begin(operation->word.written ? "write_value" : "wait_value");
  emu_trace_pointer("ptr", operation->word.address);
  emu_trace_text(",\"value\":%" PRIu64 ",\"bytes\":%zu", operation->value, operation->word.bytes);
  return true;
}

static const work_type value_type = {CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, run_value, describe_value};

static CUresult submit_value(CUstream handle, CUdeviceptr address, uint64_t value, size_t bytes, bool written,
                             unsigned flags) {
  CUstream stream;
  TRY(stream_resolve_for_work(handle, &stream));
  REQUIRE(address % bytes == 0);
  REQUIRE(flags <= (written ? CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER : COMPARISON_MASK));
  const emu_range word = {"the word", host_pointer(address), bytes, written};
  TRY(allocation_check_range(&word, stream->handle.context));
  value_work *operation =
      work_create(&value_type, sizeof *operation, stream->handle.context, this_thread.call);
  if (!operation) return fail_host_memory();
  *operation = (value_work){operation->work, word, value, flags};
  operation->work.synchronizes = true;
  if (written) operation->work.needs = COMPUTE_NOTHING;
  return stream_submit(stream, &operation->work, false);
}

#define VALUE_CALL(name, type, written)                                                        \
  EMU_EXPORT CUresult name(CUstream stream, CUdeviceptr address, type value, unsigned flags) { \
    API();                                                                                     \
    return submit_value(stream, address, value, sizeof value, written, flags);                 \
  }

VALUE_CALL(cuStreamWriteValue32, cuuint32_t, true)
VALUE_CALL(cuStreamWriteValue64, cuuint64_t, true)
VALUE_CALL(cuStreamWaitValue32, cuuint32_t, false)
VALUE_CALL(cuStreamWaitValue64, cuuint64_t, false)
