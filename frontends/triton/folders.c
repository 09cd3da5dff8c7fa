/* Each function of a folder is a model of its own in Triton, and should not cost another copy of the weights.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "frontends/triton/backend.h"

typedef struct open_folder {
  LIST_ENTRY(open_folder) link;
  char *identity;
  xrt_model *model;
  size_t users;
} open_folder;

/* A text that changes when any of the folder's files does. NULL unless it is a readable folder of files. */
static char *identify(const char *path) {
  char *text = NULL;
  size_t size;
  DIR *folder = opendir(path);
  FILE *out = folder ? open_memstream(&text, &size) : NULL;
  bool is_known = out != NULL;
  for (struct dirent *entry; is_known && (entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    struct stat file;
    is_known =
        fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode) &&
        fprintf(out, "%s/%ju/%ju/%jd/%jd.%ld/", entry->d_name, (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec) > 0;
  }
  if (out && fclose(out) != 0) is_known = false;
  if (folder) (void)closedir(folder);
  if (is_known) return text;
  free(text);
  return NULL;
}

static xrt_model *share(shared_state *self, const char *identity) {
  open_folder *each;
  LIST_FOREACH(each, &self->folders, link) {
    if (!identity || !each->identity || strcmp(each->identity, identity) != 0) continue;
    each->users++;
    return each->model;
  }
  return NULL;
}

/* It loads under the lock, since Triton loads its models at once. That reads no weights. */
xrt_model *backend_open_model(shared_state *self, const char *path, failure *why) {
  open_folder *added = calloc(1, sizeof *added);
  if (!added) {
    fail_for_memory(why);
    return NULL;
  }
  *added = (open_folder){.identity = identify(path), .users = 1};
  xrt_program_options options = {.struct_size = sizeof options, .registry = self->registry};
  xrt_error error;
  pthread_mutex_lock(&self->folder_lock);
  xrt_model *model = share(self, added->identity);
  bool is_added = !model && succeeded(xrt_model_load(path, &options, &added->model, &error), &error, why);
  if (is_added) {
    LIST_INSERT_HEAD(&self->folders, added, link);
    model = added->model;
  }
  pthread_mutex_unlock(&self->folder_lock);
  if (!is_added) {
    free(added->identity);
    free(added);
  }
  return model;
}

void backend_close_model(shared_state *self, xrt_model *model) {
  if (!model) return;
  pthread_mutex_lock(&self->folder_lock);
  open_folder *folder = LIST_FIRST(&self->folders);
  while (folder->model != model) folder = LIST_NEXT(folder, link);
  bool is_unused = --folder->users == 0;
  if (is_unused) LIST_REMOVE(folder, link);
  pthread_mutex_unlock(&self->folder_lock);
  if (!is_unused) return;
  xrt_model_destroy(model);
  free(folder->identity);
  free(folder);
}
