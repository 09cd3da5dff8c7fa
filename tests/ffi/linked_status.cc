// A legacy handler that sets its status as XLA's XlaCustomCallStatusSetFailure does when it is linked in.

#include <optional>
#include <string>

extern "C" __attribute__((visibility("default"))) void fail_with_linked_status(
    void *stream, void **buffers, const char *opaque, size_t length, std::optional<std::string> *status) {
  *status = std::string(opaque, length);
  if (**status == "never mind") *status = std::nullopt;
}
