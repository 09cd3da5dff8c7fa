#include "thunks/solver/lapack.h"

#include "runtime/base/bytes.h"

#define PAIR(single, twice, name) \
  XRT_FUNCTION_SYMBOL(single##name##_, XRT_REQUIRED) XRT_FUNCTION_SYMBOL(twice##name##_, XRT_REQUIRED)

static const xrt_symbol symbols[] = {PAIR(s, d, geev) PAIR(c, z, geev) PAIR(s, d, geqp3) PAIR(c, z, geqp3)};

_Static_assert(sizeof(xrt_lapack) == XRT_COUNT(symbols) * sizeof(void *),
               "the table has a member for each symbol");

/* The emulator's cuSOLVER is linked with a real LAPACK. */
const xrt_library xrt_lapack_library = {
    .name = "LAPACK",
    .version = "3.0",
    .files = {{"liblapack.so.3"}, {"libopenblas.so.0"}},
    .emulator_file = "libxrt_emulator_solver.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};
