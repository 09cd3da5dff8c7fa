/* Fat binaries: machine code for several architectures, usually with PTX for the newest. */
#ifndef XRT_EMULATOR_DRIVER_FAT_BINARY_H
#define XRT_EMULATOR_DRIVER_FAT_BINARY_H

#include "emulator/driver/base.h"

bool is_fat_binary(const void *image);

/* If a GPU could run any of its code, gives its PTX, whatever that is for. Free it even if this fails. */
CUresult fat_binary_read_ptx(const void *image, char **out_text);

#endif
