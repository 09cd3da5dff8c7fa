#include "frontends/cli/arrays/array_file.h"

#include <string.h>
#include <sys/stat.h>

#include "frontends/cli/arrays/npy.h"
#include "frontends/cli/arrays/npz.h"
#include "frontends/cli/arrays/safetensors.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/base/text.h"

bool array_file_list(const char *path, stored_arrays *arrays) {
  char start[sizeof NPY_MAGIC + 3] = {0};
  struct stat about;
  FILE *file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "rbe") : NULL;
  if (file) {
    if (!fread(start, 1, sizeof start - 1, file)) start[0] = '\0';
    (void)fclose(file);
  }
  if (memcmp(start, NPY_MAGIC, strlen(NPY_MAGIC)) == 0) return npy_list(path, arrays);
  /* A safetensors file starts with a length, which could spell "PK", and then a brace. */
  if (memcmp(start, "PK", 2) == 0 && start[8] != '{') return npz_list(path, arrays);
  /* Its reader also explains files that are missing or of no known format. */
  return safetensors_list(path, arrays);
}

const void *array_file_read(const stored_array *stored) {
  return stored->open ? npy_read_elements(stored) : stored->array.data;
}

bool array_file_check(const char *path, const array_list *arrays) {
  if (ends_with(path, ".npz")) return true;
  if (!ends_with(path, ".npy")) return safetensors_check(path, arrays);
  if (arrays->count == 1) return true;
  return fail("%s: a .npy file holds one array and the program has %zu outputs; write .npz or .safetensors",
              path, arrays->count);
}

static bool write_npy(FILE *file, const void *arrays) {
  return npy_write(file, ((const array_list *)arrays)->items);
}

static bool write_npz(FILE *file, const void *arrays) {
  return npz_write(file, arrays);
}

static bool write_safetensors(FILE *file, const void *arrays) {
  return safetensors_write(file, arrays);
}

bool array_file_write(const char *path, const array_list *arrays) {
  if (ends_with(path, ".npz")) return output_file_write(path, write_npz, arrays);
  return output_file_write(path, ends_with(path, ".npy") ? write_npy : write_safetensors, arrays);
}
