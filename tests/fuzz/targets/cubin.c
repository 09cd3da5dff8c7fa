/* The ELF and fatbin containers of kernels. */
#include "runtime/formats/cubin.h"

#include <elf.h>

#include "tests/fuzz/fuzz.h"

void fuzz_one(xrt_bytes input) {
  xrt_error error;
  xrt_status status = xrt_cubin_check(input, &error);
  if (status != XRT_OK) {
    fuzz_check_refusal(status, &error);
    return;
  }
  xrt_bytes ptx = xrt_cubin_find_ptx(input);
  fuzz_touch(ptx.data, ptx.size);
}

void fuzz_seeds(void) {
  typedef struct {
    Elf64_Ehdr header;
    Elf64_Shdr sections[2];
    char names[24];
  } cubin;
  static const cubin seed = {
      {ELFMAG "\x02", .e_shoff = offsetof(cubin, sections), .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 2},
      {{1, SHT_STRTAB, .sh_offset = offsetof(cubin, names), .sh_size = sizeof seed.names},
       {0, SHT_PROGBITS, .sh_size = 4}},
      ".nv_debug_ptx_txt",
  };
  xrt_bytes elf = {(const uint8_t *)&seed, sizeof seed};
  FUZZ_CHECK(xrt_cubin_find_ptx(elf).size == 4);
  fuzz_add_seed(elf);
  fuzz_add_seed(JOIN(little_endian(0xba55ed50, 4), zeros(12)));
}
