#include "emulator/libraries/nccl/clique.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

enum { ID_TAG = 0x4e43434c, REGION_ALIGNMENT = 1 << 16, PATH_BYTES = 64 };

typedef struct {
  uint32_t tag;
  int process, file;
  uint64_t token;
} id_contents;

typedef struct issued_id {
  id_contents contents;
  struct issued_id *next;
} issued_id;

static issued_id *issued_ids;
static pthread_mutex_t issued_lock = PTHREAD_MUTEX_INITIALIZER;

static ncclResult_t system_error(const char *action) {
  emu_fail(ncclSystemError, "cannot %s a communicator's shared memory: %s", action, strerror(errno));
  return ncclSystemError;
}

static size_t region_bytes(int rank_count) {
  size_t bytes = sizeof(clique_memory) + sizeof(ring) * LANE_COUNT * rank_count * rank_count;
  return (bytes / REGION_ALIGNMENT + 1) * REGION_ALIGNMENT;
}

/* The start of the file's first region, for a look at its counters. */
static clique_memory *map_header(int file) {
  void *header = mmap(NULL, sizeof(clique_memory), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return header == MAP_FAILED ? NULL : header;
}

static bool has_all_joined(int file) {
  clique_memory *header = map_header(file);
  if (!header) return false;
  bool result = header->rank_count > 0 && header->joined_count == header->rank_count;
  munmap(header, sizeof *header);
  return result;
}

/* Closes the files of the ids that have served their purpose, and that of `token`. */
static void close_issued(uint64_t token) {
  pthread_mutex_lock(&issued_lock);
  for (issued_id **link = &issued_ids; *link;) {
    issued_id *entry = *link;
    if (entry->contents.token != token && !has_all_joined(entry->contents.file)) {
      link = &entry->next;
      continue;
    }
    *link = entry->next;
    close(entry->contents.file);
    free(entry);
  }
  pthread_mutex_unlock(&issued_lock);
}

static void name_file(uint64_t token, char name[PATH_BYTES]) {
  snprintf(name, PATH_BYTES, "xrt-emulator-nccl-%016" PRIx64, token);
}

ncclResult_t clique_create_id(ncclUniqueId *id) {
  close_issued(0);
  id_contents contents = {ID_TAG, getpid()};
  if (getrandom(&contents.token, sizeof contents.token, 0) < 0) return system_error("name");
  char name[PATH_BYTES];
  name_file(contents.token, name);
  contents.file = memfd_create(name, MFD_CLOEXEC);
  if (contents.file < 0) return system_error("create");
  issued_id *entry = ftruncate(contents.file, sizeof(clique_memory)) == 0 ? malloc(sizeof *entry) : NULL;
  if (!entry) {
    ncclResult_t status = system_error("create");
    close(contents.file);
    return status;
  }
  pthread_mutex_lock(&issued_lock);
  *entry = (issued_id){contents, issued_ids};
  issued_ids = entry;
  pthread_mutex_unlock(&issued_lock);
  memcpy(memset(id, 0, sizeof *id), &contents, sizeof contents);
  return ncclSuccess;
}

void clique_withdraw_id(const ncclUniqueId *id) {
  id_contents contents;
  memcpy(&contents, id, sizeof contents);
  close_issued(contents.token);
}

static bool links_to(const char *path, const char *name) {
  char target[2 * PATH_BYTES] = "";
  return readlink(path, target, sizeof target - 1) > 0 && strstr(target, name);
}

/* Process and file numbers are reused, so the name is checked before opening, and again after. */
static ncclResult_t open_id(const ncclUniqueId *id, int *file) {
  id_contents contents;
  memcpy(&contents, id, sizeof contents);
  REQUIRE(contents.tag == ID_TAG, ncclInvalidArgument, "the id did not come from ncclGetUniqueId");
  char name[PATH_BYTES], path[PATH_BYTES];
  name_file(contents.token, name);
  snprintf(path, sizeof path, "/proc/%d/fd/%d", contents.process, contents.file);
  *file = links_to(path, name) ? open(path, O_RDWR | O_CLOEXEC) : -1;
  snprintf(path, sizeof path, "/proc/self/fd/%d", *file);
  if (links_to(path, name)) return ncclSuccess;
  if (*file >= 0) close(*file);
  return emu_fail(ncclSystemError, "the id is used up, or process %d, which made it, has ended or given up",
                  contents.process);
}

/* Takes over `file`. Unlike ftruncate, allocating the last byte never shrinks it under another rank. */
static ncclResult_t map_region(int file, uint64_t region, int rank_count, clique *result) {
  if (file < 0) return system_error("open");
  size_t bytes = region_bytes(rank_count);
  void *memory = fallocate(file, 0, (off_t)(region + bytes - 1), 1) == 0
                     ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, (off_t)region)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    ncclResult_t status = system_error("map");
    close(file);
    return status;
  }
  *result = (clique){memory, file, rank_count};
  return ncclSuccess;
}

static ncclResult_t claim_rank(clique_memory *memory, int rank_count, int rank, int device) {
  int agreed = 0;
  atomic_compare_exchange_strong(&memory->rank_count, &agreed, rank_count);
  REQUIRE(agreed == 0 || agreed == rank_count, ncclInvalidUsage,
          "rank %d expects %d ranks, but another expects %d", rank, rank_count, agreed);
  member *self = &memory->members[rank];
  REQUIRE(!atomic_exchange(&self->is_claimed, true), ncclInvalidUsage, "rank %d has joined twice", rank);
  self->process = getpid();
  self->device = device;
  self->is_present = true;
  memory->joined_count++;
  return ncclSuccess;
}

ncclResult_t clique_join(const ncclUniqueId *id, int rank_count, int rank, int device, clique *result) {
  int file;
  TRY(open_id(id, &file));
  TRY(map_region(file, 0, rank_count, result));
  ncclResult_t status = claim_rank(result->memory, rank_count, rank, device);
  if (status == ncclSuccess) return status;
  result->memory->has_conflict = true;
  clique_close(result);
  return status;
}

ncclResult_t clique_open_region(const clique *parent, uint64_t region, int rank_count, clique *result) {
  return map_region(fcntl(parent->file, F_DUPFD_CLOEXEC, 0), region, rank_count, result);
}

ncclResult_t clique_reserve_region(const clique *parent, uint64_t *region) {
  clique_memory *header = map_header(parent->file);
  if (!header) return system_error("map");
  *region = region_bytes(header->rank_count) +
            atomic_fetch_add(&header->split_bytes, region_bytes(parent->rank_count));
  munmap(header, sizeof *header);
  return ncclSuccess;
}

void clique_close(clique *shared) {
  if (!shared->memory) return;
  munmap(shared->memory, region_bytes(shared->rank_count));
  close(shared->file);
  shared->memory = NULL;
}

ring *clique_ring(const clique *shared, lane which, int from, int to) {
  return &shared->memory->rings[(from * shared->rank_count + to) * LANE_COUNT + which];
}

size_t ring_write(ring *channel, const void *bytes, size_t count) {
  uint64_t position = channel->written, offset = position % RING_BYTES;
  count = smaller(count, smaller(RING_BYTES - (position - channel->read), RING_BYTES - offset));
  memcpy(channel->bytes + offset, bytes, count);
  channel->written = position + count;
  return count;
}

size_t ring_read(ring *channel, void *bytes, size_t count) {
  uint64_t position = channel->read, offset = position % RING_BYTES;
  count = smaller(count, smaller(channel->written - position, RING_BYTES - offset));
  memcpy(bytes, channel->bytes + offset, count);
  channel->read = position + count;
  return count;
}
