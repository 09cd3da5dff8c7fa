#include "emulator/ptx/machine/machine.h"
static inline void ptx_finish_bulk_copies(ptx_worker *worker) {}
