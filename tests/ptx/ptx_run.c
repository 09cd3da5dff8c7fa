/* usage: ptx_run PTX_FILE GRID BLOCK CLUSTER SHARED_BYTES BUFFER_FILE...
 *
 * Runs kernel "k" on files, which it changes in place. Shapes are "x,y,z". Buffer i lies at BASE + i *
 * SPACING. Prints what the interpreter reports, a line each. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emulator/ptx/ptx.h"

enum { MAX_BUFFERS = 256, SPACING = 16 << 20, FIRST_BUFFER_ARGUMENT = 6 };

static char *base;
static uint64_t addresses[MAX_BUFFERS];
static size_t sizes[MAX_BUFFERS], buffer_count;

static void *add_buffer(size_t size, int file) {
  char *at = base + buffer_count * SPACING;
  const int flags = MAP_FIXED | MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0);
  if (buffer_count == MAX_BUFFERS || mmap(at, size, PROT_READ | PROT_WRITE, flags, file, 0) != at) exit(2);
  addresses[buffer_count] = (uintptr_t)at;
  sizes[buffer_count++] = size;
  return at;
}

static size_t file_size(int file) {
  return (size_t)lseek(file, 0, SEEK_END);
}

static bool resolve(void *user, uint64_t address, ptx_extent *out_extent) {
  const uint64_t index = (address - (uintptr_t)base) / SPACING;
  if (index >= buffer_count) return false;
  *out_extent = (ptx_extent){addresses[index], addresses[index] + sizes[index]};
  return address < out_extent->end;
}

static bool set_conditional(void *user, uint64_t handle, uint32_t value) {
  printf("conditional %u %u\n", (unsigned)handle, value);
  return handle != 0;
}

static bool keep_waiting(void *user, double seconds) {
  return seconds < 0.5;
}

static void print(void *user, const char *text) {
  printf("printed %s\n", text);
}

static void report_accesses(void *user, const ptx_access *accesses, size_t count) {
  for (const ptx_access *access = accesses; access < accesses + count; access++) {
    const size_t offset = access->begin - (uintptr_t)base;
    printf("%c %zu %zu %zu%s\n", "rws"[access->kind], offset / SPACING, offset % SPACING,
           (size_t)(access->end - access->begin), access->before_wait ? "" : " waited");
  }
}

static void read_shape(char *text, uint32_t shape[3]) {
  for (int axis = 0; axis < 3; axis++) shape[axis] = (uint32_t)strtoul(text + (axis > 0), &text, 10);
}

static ptx_status run(ptx_module *module, char **argv, ptx_error *error) {
  const size_t first_global = buffer_count;
  for (size_t i = 0; i < ptx_module_global_count(module); i++)
    add_buffer(ptx_module_global(module, i).size, -1);
  const ptx_status status = ptx_module_bind_globals(module, addresses + first_global, error);
  if (status != PTX_OK) return status;
  ptx_launch launch = {.dynamic_shared_bytes = (uint32_t)strtoul(argv[5], NULL, 10),
                       .parameters = addresses,
                       .max_threads = 2,
                       .host = {NULL, resolve, set_conditional, keep_waiting, report_accesses, print}};
  read_shape(argv[2], launch.grid);
  read_shape(argv[3], launch.block);
  read_shape(argv[4], launch.cluster);
  ptx_kernel *kernel = ptx_module_find_kernel(module, "k");
  return kernel ? ptx_kernel_launch(kernel, &launch, error) : PTX_INVALID_PTX;
}

int main(int argc, char **argv) {
  if (argc < FIRST_BUFFER_ARGUMENT) return 2;
  base = mmap(NULL, (size_t)MAX_BUFFERS * SPACING, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
              0);
  for (int i = FIRST_BUFFER_ARGUMENT; i < argc; i++) {
    const int file = open(argv[i], O_RDWR);
    add_buffer(file_size(file), file);
  }
  const int source = open(argv[1], O_RDONLY);
  const char *text = mmap(NULL, file_size(source), PROT_READ, MAP_PRIVATE, source, 0);
  if (text == MAP_FAILED) return 2;
  ptx_module *module;
  ptx_error error = {"there is no kernel k"};
  ptx_status status = ptx_module_parse(text, file_size(source), &module, &error);
  if (status == PTX_OK) status = run(module, argv, &error);
  ptx_module_destroy(module);
  if (status != PTX_OK) printf("failed %d %s\n", status, error.message);
  return 0;
}
