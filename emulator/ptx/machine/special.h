/* Special registers: %tid and the like. */
#ifndef XRT_EMULATOR_PTX_MACHINE_SPECIAL_H
#define XRT_EMULATOR_PTX_MACHINE_SPECIAL_H

#include "emulator/ptx/program.h"

/* Sets all of `out_preset` but its offset. */
bool ptx_special_named(ptx_text name, ptx_preset *out_preset);
bool ptx_preset_varies_by_block(const ptx_preset *preset);
void ptx_fill_preset(ptx_warp *warp, const ptx_preset *preset);
void ptx_thread_id(const ptx_warp *warp, unsigned lane, uint32_t out_id[3]);

#endif
