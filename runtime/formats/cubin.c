#include "runtime/formats/cubin.h"

#include <elf.h>

static const char ptx_section[] = ".nv_debug_ptx_txt";

typedef struct {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;
} fatbin_header;

static bool holds(xrt_bytes bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size && size <= bytes.size - offset;
}

static bool read_header(xrt_bytes cubin, Elf64_Ehdr *out_header) {
  if (cubin.size < sizeof *out_header || memcmp(cubin.data, ELFMAG, SELFMAG) != 0) return false;
  memcpy(out_header, cubin.data, sizeof *out_header);
  return out_header->e_ident[EI_CLASS] == ELFCLASS64 && out_header->e_shentsize == sizeof(Elf64_Shdr);
}

static Elf64_Shdr section_at(xrt_bytes cubin, const Elf64_Ehdr *header, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, cubin.data + header->e_shoff + index * sizeof section, sizeof section);
  return section;
}

/* Processor-specific sections, such as shared memory, can have a size and no bytes. */
static bool has_bytes(const Elf64_Shdr *section) {
  return section->sh_type != SHT_NULL && section->sh_type != SHT_NOBITS && section->sh_type < SHT_LOPROC;
}

static bool is_whole_elf(xrt_bytes cubin) {
  Elf64_Ehdr header;
  if (!read_header(cubin, &header)) return false;
  if (!holds(cubin, header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize)) return false;
  if (!holds(cubin, header.e_shoff, XRT_MAX(header.e_shnum, 1) * sizeof(Elf64_Shdr))) return false;
  for (size_t i = 0; i < header.e_shnum; i++) {
    Elf64_Shdr section = section_at(cubin, &header, i);
    if (has_bytes(&section) && !holds(cubin, section.sh_offset, section.sh_size)) return false;
  }
  return true;
}

static bool is_whole_fatbin(xrt_bytes image) {
  fatbin_header header;
  if (image.size < sizeof header) return false;
  memcpy(&header, image.data, sizeof header);
  return header.magic == 0xba55ed50 && holds(image, header.header_size, header.size);
}

xrt_status xrt_cubin_check(xrt_bytes cubin, xrt_error *error) {
  if (is_whole_elf(cubin) || is_whole_fatbin(cubin)) return XRT_OK;
  return xrt_fail(error, XRT_MALFORMED, "a cubin is damaged or truncated");
}

xrt_bytes xrt_cubin_find_ptx(xrt_bytes cubin) {
  Elf64_Ehdr header;
  if (!read_header(cubin, &header) || header.e_shstrndx >= header.e_shnum) return (xrt_bytes){0};
  Elf64_Shdr names = section_at(cubin, &header, header.e_shstrndx);
  for (size_t i = 0; i < header.e_shnum && has_bytes(&names); i++) {
    Elf64_Shdr section = section_at(cubin, &header, i);
    if (!has_bytes(&section) || section.sh_name + sizeof ptx_section > names.sh_size) continue;
    /* Some versions of ptxas add a number to the name. */
    if (memcmp(cubin.data + names.sh_offset + section.sh_name, ptx_section, strlen(ptx_section)) == 0) {
      return (xrt_bytes){cubin.data + section.sh_offset, section.sh_size};
    }
  }
  return (xrt_bytes){0};
}
