// Typed FFI handlers that know nothing of xrt. They report what they see on stdout.

#include <cuda.h>

#include <iostream>
#include <thread>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace {

CUdeviceptr address(void *data) {
  return reinterpret_cast<CUdeviceptr>(data);
}

ffi::Error check(CUresult result) {
  return result == CUDA_SUCCESS ? ffi::Error::Success() : ffi::Error::Internal("a driver call failed");
}

// Exchanges the halves of its input, by way of two blocks of scratch memory.
ffi::Error swap_halves(CUstream stream, ffi::ScratchAllocator scratch, ffi::AnyBuffer x,
                       ffi::Result<ffi::AnyBuffer> y) {
  size_t half = x.size_bytes() / 2;
  std::optional<void *> parts[] = {scratch.Allocate(half), scratch.Allocate(half, 64)};
  if (!parts[0] || !parts[1]) return {ffi::ErrorCode::kResourceExhausted, "no scratch"};
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < 2 && !result; i++) {
    result = cuMemcpyDtoDAsync(address(*parts[i]), address(x.untyped_data()) + i * half, half, stream);
  }
  for (size_t i = 0; i < 2 && !result; i++) {
    result = cuMemcpyDtoDAsync(address(y->untyped_data()) + i * half, address(*parts[1 - i]), half, stream);
  }
  return check(result);
}

template <typename T>
void show_numbers(const ffi::Dictionary &attributes, std::string_view name) {
  if (auto scalar = attributes.get<T>(name)) std::cout << name << " = " << +*scalar << "\n";
  if constexpr (!std::is_same_v<T, bool>) {
    if (auto array = attributes.get<ffi::Span<const T>>(name)) {
      std::cout << name << " =";
      for (T element : *array) std::cout << " [" << +element << "]";
      std::cout << "\n";
    }
  }
}

template <typename... T>
void show_attributes(const ffi::Dictionary &attributes) {
  for (std::string_view name : attributes) {
    (show_numbers<T>(attributes, name), ...);
    if (auto text = attributes.get<std::string_view>(name)) std::cout << name << " = '" << *text << "'\n";
    if (auto inner = attributes.get<ffi::Dictionary>(name)) {
      std::cout << name << " {\n";
      show_attributes<T...>(*inner);
      std::cout << "}\n";
    }
  }
}

ffi::Error describe(int32_t device, ffi::Dictionary attributes, ffi::RemainingArgs operands,
                    ffi::RemainingRets) {
  std::cout << "device " << device << "\n";
  for (size_t i = 0; i < operands.size(); i++) {
    ffi::AnyBuffer operand = *operands.get<ffi::AnyBuffer>(i);
    std::cout << "operand " << operand.element_type();
    for (int64_t size : operand.dimensions()) std::cout << " " << size;
    std::cout << (operand.untyped_data() ? "\n" : " with no data\n");
  }
  show_attributes<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, float,
                  double>(attributes);
  return ffi::Error::Success();
}

ffi::Error refuse(int32_t code, std::string_view message, ffi::RemainingRets) {
  return {static_cast<ffi::ErrorCode>(code), std::string(message)};
}

ffi::Future finish_later(std::string_view message, ffi::RemainingRets) {
  ffi::Promise promise;
  ffi::Future future(promise);
  std::thread([promise, text = std::string(message)]() mutable {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (text.empty()) {
      promise.SetAvailable();
    } else {
      promise.SetError(ffi::Error::Internal(text));
    }
  }).detach();
  return future;
}

struct Note {
  static inline ffi::TypeId id = {};
  static inline Note *newest = nullptr;  // Keeps a note whose type is unregistered from counting as a leak.

  Note(std::string own_name, uint32_t own_value) : name(std::move(own_name)), value(own_value) {
    std::cout << "make " << name << std::endl;
    newest = this;
  }
  ~Note() {
    std::cout << "delete " << name << std::endl;
  }

  std::string name;
  uint32_t value;
};

using MadeNote = ffi::ErrorOr<std::unique_ptr<Note>>;

MadeNote instantiate(int32_t value) {
  if (value < 0) return ffi::Unexpected(ffi::Error::InvalidArgument("the value is negative"));
  return std::make_unique<Note>("instance", value);
}

ffi::Error fill(CUstream stream, Note *note, ffi::Result<ffi::Buffer<ffi::U32>> y) {
  return check(cuMemsetD32Async(address(y->untyped_data()), note->value, y->element_count(), stream));
}

}  // namespace

#pragma GCC visibility push(default)

#define STREAM Ctx<ffi::PlatformStream<CUstream>>()
#define SWAP_BINDING \
  ffi::Ffi::Bind().STREAM.Ctx<ffi::ScratchAllocator>().Arg<ffi::AnyBuffer>().Ret<ffi::AnyBuffer>()

XLA_FFI_DEFINE_HANDLER_SYMBOL(Swap, swap_halves, SWAP_BINDING);
XLA_FFI_DEFINE_HANDLER_SYMBOL(CapturableSwap, swap_halves, SWAP_BINDING, {ffi::Traits::kCmdBufferCompatible});
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Describe, describe, ffi::Ffi::Bind().Ctx<ffi::DeviceOrdinal>().Attrs().RemainingArgs().RemainingRets());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Refuse, refuse, ffi::Ffi::Bind().Attr<int32_t>("code").Attr<std::string_view>("message").RemainingRets());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Idle, [](ffi::RemainingRets) { return ffi::Error::Success(); }, ffi::Ffi::Bind().RemainingRets());
XLA_FFI_DEFINE_HANDLER_SYMBOL(FinishLater, finish_later,
                              ffi::Ffi::Bind().Attr<std::string_view>("message").RemainingRets());
XLA_FFI_DEFINE_HANDLER_SYMBOL(Instantiate, instantiate, ffi::Ffi::BindInstantiate().Attr<int32_t>("value"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(Fill, fill,
                              ffi::Ffi::Bind().STREAM.Ctx<ffi::State<Note>>().Ret<ffi::Buffer<ffi::U32>>());

// States of the later stages came with version 0.3.
#if XLA_FFI_API_MINOR >= 3
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Prepare, [](Note *note) -> MadeNote { return std::make_unique<Note>("prepared", note->value + 10); },
    ffi::Ffi::BindPrepare().Ctx<ffi::State<Note>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Initialize,
    [](Note *note) -> MadeNote { return std::make_unique<Note>("initialized", note->value + 100); },
    ffi::Ffi::BindInitialize().Ctx<ffi::Prepared<Note>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    FillInitialized, fill,
    ffi::Ffi::Bind().STREAM.Ctx<ffi::Initialized<Note>>().Ret<ffi::Buffer<ffi::U32>>());
#endif

extern "C" void note_type(void **out_id, const void **out_info) {
  static const ffi::TypeInfo info = ffi::MakeTypeInfo<Note>();
  *out_id = &Note::id;
  *out_info = &info;
}

extern "C" XLA_FFI_Error *FromTheFuture(XLA_FFI_CallFrame *frame) {
  reinterpret_cast<XLA_FFI_Metadata_Extension *>(frame->extension_start)
      ->metadata->api_version.major_version = 1;
  return nullptr;
}
