#include "runtime/device/release.h"

#include <stdlib.h>

#include "runtime/base/clock.h"

/* A request that goes on for longer is taken to be stuck. */
enum { PATIENCE_NANOSECONDS = 100 * 1000 * 1000 };

typedef struct deferred_release {
  xrt_device *device; /* Retained, so that the object stays valid. */
  xrt_release_kind kind;
  void *object;
  struct deferred_release *next;
} deferred_release;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static xrt_activity *activities;
static deferred_release *deferred;
static atomic_size_t deferred_count;

static void release_now(const xrt_driver *cuda, xrt_release_kind kind, void *object) {
  if (kind == XRT_RELEASE_DEVICE_MEMORY) {
    (void)cuda->cuMemFree((uintptr_t)object);
  } else if (kind == XRT_RELEASE_PINNED_MEMORY) {
    (void)cuda->cuMemFreeHost(object);
  } else {
    (void)cuda->cuModuleUnload(object);
  }
}

/* Waits until the requests that are under way now have ended, or one has outlasted the patience. */
static bool is_held_up(CUcontext gpu) {
  int64_t start = xrt_clock_nanoseconds();
  for (int64_t now = start;; xrt_clock_pause(start), now = xrt_clock_nanoseconds()) {
    bool is_stuck = false, must_wait = false;
    pthread_mutex_lock(&lock);
    for (xrt_activity *each = activities; each; each = each->next) {
      uint64_t request = each->gpu == gpu ? each->request : 0;
      if (!request) continue;
      if (request != each->seen) each->seen_at = now;
      each->seen = request;
      is_stuck |= now - each->seen_at > PATIENCE_NANOSECONDS;
      must_wait |= each->seen_at <= start;
    }
    pthread_mutex_unlock(&lock);
    if (is_stuck || !must_wait) return is_stuck;
  }
}

bool xrt_device_release_deferred(const xrt_device *device) {
  deferred_release *taken = NULL;
  pthread_mutex_lock(&lock);
  for (deferred_release **link = &deferred; *link;) {
    deferred_release *each = *link;
    if (each->device->context != device->context) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    each->next = taken;
    taken = each;
    deferred_count--;
  }
  pthread_mutex_unlock(&lock);
  bool has_any = taken != NULL;
  for (deferred_release *next; taken; taken = next) {
    next = taken->next;
    release_now(&device->cuda, taken->kind, taken->object);
    xrt_device_destroy(taken->device);
    free(taken);
  }
  return has_any;
}

static void release_deferred_unless_held_up(const xrt_device *device) {
  if (deferred_count && !is_held_up(device->context)) xrt_device_release_deferred(device);
}

void xrt_device_release(const xrt_device *device, xrt_release_kind kind, void *object) {
  deferred_release *added = is_held_up(device->context) ? malloc(sizeof *added) : NULL;
  if (!added) {
    release_now(&device->cuda, kind, object);
    return;
  }
  *added = (deferred_release){.device = (xrt_device *)device, .kind = kind, .object = object};
  xrt_retain(&added->device->references);
  pthread_mutex_lock(&lock);
  added->next = deferred;
  deferred = added;
  deferred_count++;
  pthread_mutex_unlock(&lock);
  /* The stuck request may have ended meanwhile, and found nothing to release. */
  release_deferred_unless_held_up(device);
}

void xrt_activity_attach(xrt_activity *activity, const xrt_device *device) {
  pthread_mutex_lock(&lock);
  activity->gpu = device->context;
  activity->request = 0;
  activity->next = activities;
  activities = activity;
  pthread_mutex_unlock(&lock);
}

void xrt_activity_detach(xrt_activity *activity, const xrt_device *device) {
  pthread_mutex_lock(&lock);
  xrt_activity **link = &activities;
  while (*link != activity) link = &(*link)->next;
  *link = activity->next;
  pthread_mutex_unlock(&lock);
  release_deferred_unless_held_up(device);
}

void xrt_activity_end(xrt_activity *activity, const xrt_device *device) {
  activity->request = 0;
  release_deferred_unless_held_up(device);
}
