/* Reads what the emulator needs from a cubin: its architecture, kernels, variables and embedded PTX. */
#ifndef XRT_EMULATOR_DRIVER_CUBIN_H
#define XRT_EMULATOR_DRIVER_CUBIN_H

#include <elf.h>

#include "emulator/driver/base.h"
#include "emulator/ptx/ptx.h"

typedef struct {
  const char *image;
  Elf64_Shdr *sections;
  size_t section_count;
  size_t names_section;
  unsigned architecture; /* 90 for sm_90 and sm_90a */
  bool specific;         /* sm_90a: it runs on no later device */
} cubin_file;

typedef struct {
  const char *name;
  size_t size;
  const void *initial; /* NULL for zeros, or if the bytes need relocation */
} cubin_variable;

bool cubin_is_elf(const void *image);
/* An image comes with no length, so its header tables are trusted to mark its end. Close it even if this
 * fails. */
CUresult cubin_open(const void *image, cubin_file *out_cubin);
void cubin_close(cubin_file *cubin);

/* The embedded PTX, to be freed by the caller; NULL if there is none. */
CUresult cubin_read_ptx(const cubin_file *cubin, char **out_text, size_t *out_size);

/* The parameters are valid only during the call. */
typedef CUresult (*cubin_kernel_visitor)(void *user, const ptx_kernel_info *kernel, size_t shared_bytes);
CUresult cubin_each_kernel(const cubin_file *cubin, cubin_kernel_visitor visit, void *user);

typedef CUresult (*cubin_variable_visitor)(void *user, const cubin_variable *variable);
CUresult cubin_each_variable(const cubin_file *cubin, cubin_variable_visitor visit, void *user);

#endif
