#include "frontends/cli/arrays/npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <string.h>

#include "frontends/cli/arrays/npy.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

/* minizip counts in 32 bits. */
enum { MAX_TRANSFER = 1 << 30 };
enum { ENCRYPTED_FLAG = 1, UTF8_NAME_FLAG = 1 << 11 };

typedef struct {
  unzFile archive;
  unz64_file_pos position;
} entry_location;

static unsigned transfer_size(size_t size) {
  return size < MAX_TRANSFER ? (unsigned)size : MAX_TRANSFER;
}

static ssize_t read_entry(void *archive, char *buffer, size_t size) {
  int count = unzReadCurrentFile(archive, buffer, transfer_size(size));
  return count < 0 ? -1 : count;
}

/* Checks the CRC, if the entry was read to its end. */
static int close_entry(void *archive) {
  return unzCloseCurrentFile(archive) == UNZ_OK ? 0 : EOF;
}

static FILE *open_entry(const stored_array *stored) {
  const entry_location *entry = stored->location;
  if (unzGoToFilePos64(entry->archive, &entry->position) != UNZ_OK) return NULL;
  if (unzOpenCurrentFile(entry->archive) != UNZ_OK) return NULL;
  return fopencookie(entry->archive, "r", (cookie_io_functions_t){.read = read_entry, .close = close_entry});
}

static void close_archive(void *archive) {
  (void)unzClose(archive);
}

static bool fail_damaged(const char *path) {
  return fail("%s: the zip archive is truncated or damaged; save it again with numpy.savez", path);
}

static bool list_entry(unzFile archive, const char *path, stored_arrays *arrays) {
  char name[UINT16_MAX + 1];
  unz_file_info64 info;
  entry_location *entry = POOL_NEW(entry_location, 1);
  entry->archive = archive;
  if (unzGetCurrentFileInfo64(archive, &info, name, sizeof name, NULL, 0, NULL, 0) != UNZ_OK ||
      unzGetFilePos64(archive, &entry->position) != UNZ_OK) {
    return fail_damaged(path);
  }
  if (ends_with(name, "/data.pkl")) {
    return fail("%s: this is a PyTorch checkpoint; save the arrays with safetensors.torch.save_file", path);
  }
  if (!ends_with(name, ".npy") || strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0) return true;
  if (info.flag & ENCRYPTED_FLAG || (info.compression_method != 0 && info.compression_method != Z_DEFLATED)) {
    return fail("%s: \"%s\" is encrypted, or compressed other than by deflate; save it with numpy.savez",
                path, name);
  }
  name[strlen(name) - strlen(".npy")] = '\0';
  stored_array *stored = stored_arrays_add(arrays);
  *stored = (stored_array){
      .array.name = pool_format("%s", name), .path = path, .open = open_entry, .location = entry};
  return npy_describe(stored);
}

bool npz_list(const char *path, stored_arrays *arrays) {
  unzFile archive = unzOpen64(path);
  if (!archive) return fail_damaged(path);
  pool_adopt(archive, close_archive);
  unz_global_info64 info;
  if (unzGetGlobalInfo64(archive, &info) != UNZ_OK) return fail_damaged(path);
  for (uint64_t i = 0; i < info.number_entry; i++) {
    if ((i ? unzGoToNextFile(archive) : unzGoToFirstFile(archive)) != UNZ_OK) return fail_damaged(path);
    TRY(list_entry(archive, path, arrays));
  }
  return true;
}

static ssize_t write_entry(void *archive, const char *buffer, size_t size) {
  for (size_t done = 0; done < size; done += MAX_TRANSFER) {
    if (zipWriteInFileInZip(archive, buffer + done, transfer_size(size - done)) != ZIP_OK) return 0;
  }
  return (ssize_t)size;
}

static bool add_entry(zipFile archive, const xrt_array *array) {
  zip_fileinfo info = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  const char *name = pool_format("%s.npy", valid_utf8(array->name));
  bool needs_zip64 = array->size > INT32_MAX;
  TRY(zipOpenNewFileInZip4_64(archive, name, &info, NULL, 0, NULL, 0, NULL, 0, 0, 0, -MAX_WBITS,
                              DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, NULL, 0, 0, UTF8_NAME_FLAG,
                              needs_zip64) == ZIP_OK);
  FILE *entry = fopencookie(archive, "w", (cookie_io_functions_t){.write = write_entry});
  TRY(entry);
  bool is_written = npy_write(entry, array);
  return fclose(entry) == 0 && is_written && zipCloseFileInZip(archive) == ZIP_OK;
}

static voidpf borrow_file(voidpf file, const void *path, int mode) {
  return file;
}

static int keep_file_open(voidpf unused, voidpf file) {
  return 0;
}

bool npz_write(FILE *file, const array_list *arrays) {
  zlib_filefunc64_def functions;
  fill_fopen64_filefunc(&functions);
  functions.opaque = file;
  functions.zopen64_file = borrow_file;
  functions.zclose_file = keep_file_open;
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &functions);
  bool is_written = archive != NULL;
  for (size_t i = 0; is_written && i < arrays->count; i++) is_written = add_entry(archive, &arrays->items[i]);
  return archive && zipClose(archive, NULL) == ZIP_OK && is_written;
}
