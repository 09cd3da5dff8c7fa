#include "emulator/driver/cubin.h"

/* From the ELF ABI version that CUDA 13 writes, the architecture is in the second byte of the flags. */
#define ABI_WITH_MOVED_ARCHITECTURE 8
#define OLD_FLAG_SPECIFIC 0x800
#define SYMBOL_TYPE_CUDA_OBJECT 13
#define RESERVED_SHARED_BYTES 1024
#define MAX_PARAMETER_BYTES 32764

/* .nv.info and .nv.compat hold records of a format byte, an attribute byte and a 16-bit value. In the sized
 * format, that value is the length of what follows. */
#define RECORD_HEADER_BYTES 4
#define FORMAT_SIZED 4
enum {
  INFO_MAX_THREADS = 0x05,
  INFO_REQUIRED_THREADS = 0x10,
  INFO_PARAMETER = 0x17,
  INFO_WIDE_PARAMETER = 0x45
};
enum { COMPAT_SPECIFIC = 0x09 };

typedef struct {
  unsigned attribute;
  unsigned value;
  const char *data;
  size_t size;
} info_record;

static uint32_t read_little_endian(const char *bytes, size_t size) {
  uint32_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

static bool next_record(const cubin_file *cubin, const Elf64_Shdr *section, size_t *offset,
                        info_record *out) {
  if (section->sh_type == SHT_NOBITS || *offset + RECORD_HEADER_BYTES > section->sh_size) return false;
  const char *header = cubin->image + section->sh_offset + *offset;
  const unsigned value = read_little_endian(header + 2, 2);
  *out = (info_record){(unsigned char)header[1], value, header + RECORD_HEADER_BYTES,
                       header[0] == FORMAT_SIZED ? value : 0};
  *offset += RECORD_HEADER_BYTES + out->size;
  return *offset <= section->sh_size;
}

static const char *string_at(const cubin_file *cubin, size_t table_index, size_t offset) {
  if (table_index >= cubin->section_count) return "";
  const Elf64_Shdr *table = &cubin->sections[table_index];
  const bool valid = table->sh_type == SHT_STRTAB && offset < table->sh_size &&
                     cubin->image[table->sh_offset + table->sh_size - 1] == '\0';
  return valid ? cubin->image + table->sh_offset + offset : "";
}

static const char *section_name(const cubin_file *cubin, const Elf64_Shdr *section) {
  return string_at(cubin, cubin->names_section, section->sh_name);
}

static bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static const Elf64_Shdr *find_section(const cubin_file *cubin, const char *name) {
  for (size_t i = 0; i < cubin->section_count; i++) {
    if (strcmp(section_name(cubin, &cubin->sections[i]), name) == 0) return &cubin->sections[i];
  }
  return NULL;
}

bool cubin_is_elf(const void *image) {
  return starts_with(image, ELFMAG);
}

static CUresult fail_image(const char *reason) {
  return emu_fail(CUDA_ERROR_INVALID_IMAGE, "the cubin is not valid: %s", reason);
}

static void read_architecture(cubin_file *cubin, const Elf64_Ehdr *header) {
  if (header->e_ident[EI_ABIVERSION] < ABI_WITH_MOVED_ARCHITECTURE) {
    cubin->architecture = header->e_flags & 0xff;
    cubin->specific = header->e_flags & OLD_FLAG_SPECIFIC;
    return;
  }
  cubin->architecture = header->e_flags >> 8 & 0xff;
  const Elf64_Shdr *compat = find_section(cubin, ".nv.compat");
  info_record record;
  for (size_t offset = 0; compat && next_record(cubin, compat, &offset, &record);) {
    if (record.attribute == COMPAT_SPECIFIC) cubin->specific = record.value != 0;
  }
}

/* Linked cubins give their uninitialised sections types of NVIDIA's own. */
static bool has_no_bytes(const cubin_file *cubin, const Elf64_Shdr *section) {
  const char *name = section_name(cubin, section);
  return strcmp(name, ".nv.global") == 0 || starts_with(name, ".nv.shared") || starts_with(name, ".nv.local");
}

static bool lies_within(const Elf64_Shdr *section, size_t end) {
  return section->sh_offset <= end && section->sh_size <= end - section->sh_offset;
}

CUresult cubin_open(const void *image, cubin_file *out_cubin) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  *out_cubin =
      (cubin_file){.image = image, .section_count = header.e_shnum, .names_section = header.e_shstrndx};
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_CUDA)
    return fail_image("not CUDA code");
  if (header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shstrndx >= header.e_shnum) {
    return fail_image("bad section table");
  }
  const size_t table_bytes = header.e_shnum * sizeof(Elf64_Shdr);
  Elf64_Shdr *sections = out_cubin->sections = malloc(table_bytes);
  if (!sections) return fail_host_memory();
  memcpy(sections, out_cubin->image + header.e_shoff, table_bytes);

  const size_t end = header.e_shoff > header.e_phoff ? header.e_shoff : header.e_phoff;
  if (!lies_within(&sections[header.e_shstrndx], end)) return fail_image("a section lies outside it");
  for (Elf64_Shdr *section = sections; section < sections + header.e_shnum; section++) {
    if (has_no_bytes(out_cubin, section)) section->sh_type = SHT_NOBITS;
    if (section->sh_type != SHT_NOBITS && !lies_within(section, end))
      return fail_image("a section lies outside it");
  }
  read_architecture(out_cubin, &header);
  return CUDA_SUCCESS;
}

void cubin_close(cubin_file *cubin) {
  free(cubin->sections);
}

CUresult cubin_read_ptx(const cubin_file *cubin, char **out_text, size_t *out_size) {
  *out_text = NULL;
  *out_size = 0;
  for (const Elf64_Shdr *section = cubin->sections; section < cubin->sections + cubin->section_count;
       section++) {
    if (section->sh_type == SHT_NOBITS || !starts_with(section_name(cubin, section), ".nv_debug_ptx_txt"))
      continue;
    char *text = realloc(*out_text, *out_size + section->sh_size + 1);
    if (!text) return fail_host_memory();
    *out_text = text;
    const char *lines = cubin->image + section->sh_offset; /* each ends with NUL */
    for (size_t i = 0; i < section->sh_size; i++) text[(*out_size)++] = (char)(lines[i] ? lines[i] : '\n');
    text[(*out_size)++] = '\n';
  }
  return CUDA_SUCCESS;
}

static CUresult read_parameter(const info_record *record, ptx_kernel_info *kernel, ptx_parameter *parameters,
                               size_t capacity) {
  const uint32_t ordinal = read_little_endian(record->data + 4, 2);
  const uint32_t offset = read_little_endian(record->data + 6, 2);
  const uint32_t packed = read_little_endian(record->data + 8, 4);
  const uint32_t size = record->attribute == INFO_PARAMETER ? packed >> 18 : packed & 0xffff;
  if (ordinal >= capacity || offset + size > MAX_PARAMETER_BYTES) return fail_image("bad parameter record");
  parameters[ordinal] = (ptx_parameter){offset, size};
  if (kernel->parameter_count <= ordinal) kernel->parameter_count = ordinal + 1;
  if (kernel->parameter_bytes < offset + size) kernel->parameter_bytes = offset + size;
  return CUDA_SUCCESS;
}

static CUresult visit_kernel(const cubin_file *cubin, const Elf64_Shdr *info, const char *name,
                             size_t shared_bytes, cubin_kernel_visitor visit, void *user) {
  const size_t record_bytes = 12; /* of each record that is read here */
  const size_t capacity = info->sh_size / record_bytes + 1;
  ptx_parameter *parameters = calloc(capacity, sizeof *parameters);
  if (!parameters) return fail_host_memory();
  ptx_kernel_info kernel = {.name = name, .parameters = parameters};
  CUresult status = CUDA_SUCCESS;
  info_record record;
  for (size_t offset = 0; status == CUDA_SUCCESS && next_record(cubin, info, &offset, &record);) {
    if (record.size != record_bytes) continue;
    if (record.attribute == INFO_MAX_THREADS) memcpy(kernel.max_block, record.data, record_bytes);
    if (record.attribute == INFO_REQUIRED_THREADS) memcpy(kernel.required_block, record.data, record_bytes);
    if (record.attribute == INFO_PARAMETER || record.attribute == INFO_WIDE_PARAMETER) {
      status = read_parameter(&record, &kernel, parameters, capacity);
    }
  }
  if (status == CUDA_SUCCESS) status = visit(user, &kernel, shared_bytes);
  free(parameters);
  return status;
}

CUresult cubin_each_kernel(const cubin_file *cubin, cubin_kernel_visitor visit, void *user) {
  /* A kernel's .nv.info and .nv.shared sections both point at its code. */
  size_t *shared_bytes = calloc(cubin->section_count, sizeof *shared_bytes);
  if (!shared_bytes) return fail_host_memory();
  const Elf64_Shdr *end = cubin->sections + cubin->section_count;
  const size_t reserved = cubin->architecture >= 90 ? RESERVED_SHARED_BYTES : 0;
  for (const Elf64_Shdr *section = cubin->sections; section < end; section++) {
    if (section->sh_info < cubin->section_count && section->sh_size > reserved &&
        starts_with(section_name(cubin, section), ".nv.shared.")) {
      shared_bytes[section->sh_info] = section->sh_size - reserved;
    }
  }
  CUresult status = CUDA_SUCCESS;
  for (const Elf64_Shdr *section = cubin->sections; status == CUDA_SUCCESS && section < end; section++) {
    const char *name = section_name(cubin, section);
    if (section->sh_info >= cubin->section_count || !starts_with(name, ".nv.info.")) continue;
    status =
        visit_kernel(cubin, section, name + strlen(".nv.info."), shared_bytes[section->sh_info], visit, user);
  }
  free(shared_bytes);
  return status;
}

CUresult cubin_each_variable(const cubin_file *cubin, cubin_variable_visitor visit, void *user) {
  const Elf64_Shdr *symbols = find_section(cubin, ".symtab");
  if (!symbols || symbols->sh_type != SHT_SYMTAB) return CUDA_SUCCESS;
  const bool relocated =
      find_section(cubin, ".rela.nv.global.init") || find_section(cubin, ".rel.nv.global.init");
  for (size_t offset = 0; offset + sizeof(Elf64_Sym) <= symbols->sh_size; offset += sizeof(Elf64_Sym)) {
    Elf64_Sym symbol;
    memcpy(&symbol, cubin->image + symbols->sh_offset + offset, sizeof symbol);
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if ((type != STT_OBJECT && type != SYMBOL_TYPE_CUDA_OBJECT) || symbol.st_shndx >= cubin->section_count)
      continue;
    const Elf64_Shdr *home = &cubin->sections[symbol.st_shndx];
    const char *home_name = section_name(cubin, home);
    if (!starts_with(home_name, ".nv.global") && strcmp(home_name, ".nv.constant3") != 0) continue;
    if (symbol.st_value > home->sh_size || symbol.st_size > home->sh_size - symbol.st_value) {
      return fail_image("a variable lies outside its section");
    }
    cubin_variable variable = {string_at(cubin, symbols->sh_link, symbol.st_name), symbol.st_size};
    if (home->sh_type != SHT_NOBITS && !relocated)
      variable.initial = cubin->image + home->sh_offset + symbol.st_value;
    TRY(visit(user, &variable));
  }
  return CUDA_SUCCESS;
}
