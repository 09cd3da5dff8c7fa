#include "tests/reliability/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/support/hooks.h"

#define OPEN_HOOK(name)                                 \
  static __typeof__(name) *next;                        \
  if (!next) *(void **)&next = dlsym(RTLD_NEXT, #name); \
  bool is_ours = is_among(watched_count, (uintptr_t)__builtin_return_address(0))

enum { MAX_RANGES = 16, MAX_LIVE = 1 << 20 };

static struct { uintptr_t start, size; } ranges[MAX_RANGES];
static size_t range_count, watched_count;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t countdown;
static const void *live[MAX_LIVE];
static size_t live_count;

static int watch_code(struct dl_phdr_info *object, size_t size, void *unused) {
  static const char *const codecs[] = {"/libz.", "/libzstd.", "/libbrotli", "/libjansson."};
  bool is_wanted = !object->dlpi_name[0];
  for (size_t i = 0; i < sizeof codecs / sizeof *codecs; i++)
    is_wanted |= !!strstr(object->dlpi_name, codecs[i]);
  for (size_t i = 0; is_wanted && i < object->dlpi_phnum && range_count < MAX_RANGES; i++) {
    if (!(object->dlpi_phdr[i].p_flags & PF_X)) continue;
    ranges[range_count].start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
    ranges[range_count++].size = object->dlpi_phdr[i].p_memsz;
  }
  return 0;
}

__attribute__((constructor)) static void start_watching(void) {
  dl_iterate_phdr(watch_code, NULL);
  heap_watch_codecs(false);
}

/* The program's own code comes first. */
void heap_watch_codecs(bool is_on) {
  watched_count = is_on ? range_count : 1;
}

UNCHECKED static bool is_among(size_t count, uintptr_t caller) {
  for (size_t i = 0; i < count; i++) {
    if (caller - ranges[i].start < ranges[i].size) return true;
  }
  return false;
}

uint64_t heap_fail(uint64_t nth) {
  pthread_mutex_lock(&lock);
  uint64_t left = countdown;
  countdown = nth;
  pthread_mutex_unlock(&lock);
  return left;
}

size_t heap_live(void) {
  return live_count;
}

static bool is_due(void) {
  pthread_mutex_lock(&lock);
  bool fails = countdown && --countdown == 0;
  pthread_mutex_unlock(&lock);
  if (fails) errno = ENOMEM;
  return fails;
}

static void *remember(void *block) {
  pthread_mutex_lock(&lock);
  if (live_count == MAX_LIVE) abort();
  if (block && block != MAP_FAILED) live[live_count++] = block;
  pthread_mutex_unlock(&lock);
  return block;
}

/* The newest blocks tend to go first. */
static void forget(const void *block) {
  pthread_mutex_lock(&lock);
  size_t end = block ? live_count : 0;
  while (end && live[end - 1] != block) end--;
  if (end) live[end - 1] = live[--live_count];
  pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
HOOK void *malloc(size_t size) {
  OPEN_HOOK(malloc);
  if (!is_ours) return next(size);
  return is_due() ? NULL : remember(next(size));
}

HOOK void *calloc(size_t count, size_t size) {
  OPEN_HOOK(calloc);
  if (!is_ours) return next(count, size);
  return is_due() ? NULL : remember(next(count, size));
}

HOOK void *realloc(void *old, size_t size) {
  OPEN_HOOK(realloc);
  if (!is_ours) return next(old, size);
  if (is_due()) return NULL;
  forget(old);
  return remember(next(old, size));
}

HOOK void free(void *block) {
  /* Finding the next `free` can free an old message of the loader's. */
  static volatile bool is_finding;
  if (is_finding) return;
  static __typeof__(free) *next;
  if (!next) {
    is_finding = true;
    *(void **)&next = dlsym(RTLD_NEXT, "free");
    is_finding = false;
  }
  if (is_among(range_count, (uintptr_t)__builtin_return_address(0))) forget(block);
  next(block);
}

HOOK void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  OPEN_HOOK(mmap);
  if (is_ours && is_due()) return MAP_FAILED;
  void *mapping = next(address, size, protection, flags, descriptor, offset);
  return is_ours ? remember(mapping) : mapping;
}

HOOK int munmap(void *address, size_t size) {
  OPEN_HOOK(munmap);
  if (is_ours) forget(address);
  return next(address, size);
}

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *state) {
  OPEN_HOOK(pthread_create);
  return is_ours && is_due() ? EAGAIN : next(thread, attributes, run, state);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
