#include "frontends/cli/devices/launcher.h"

#include <dlfcn.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "frontends/cli/base/report.h"

/* Open MPI's ABI, in which handles are the addresses of exported objects. */
static struct {
  int (*init_thread)(int *count, char ***words, int wanted, int *provided);
  int (*finalize)(void);
  int (*broadcast)(void *bytes, int count, void *type, int root, void *world);
  int (*send)(const void *bytes, int count, void *type, int to, int tag, void *world);
  int (*receive)(void *bytes, int count, void *type, int from, int tag, void *world, void *status);
  int (*reduce)(const void *bytes, void *result, int count, void *type, void *operation, int root,
                void *world);
  void *world, *byte, *bitwise_or;
} mpi;

enum { THREAD_SERIALIZED = 2 };
#define IN_PLACE ((void *)1)

static process_place place = {.count = 1};
static unsigned timeout_seconds;

static size_t read_variable(const char *name) {
  const char *text = getenv(name);
  return text ? strtoul(text, NULL, 10) : 0;
}

static bool load_mpi(void) {
  /* Its plugins need its symbols. */
  void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  const struct {
    const char *name;
    void *slot;
  } symbols[] = {{"MPI_Init_thread", &mpi.init_thread},
                 {"MPI_Finalize", &mpi.finalize},
                 {"MPI_Bcast", &mpi.broadcast},
                 {"MPI_Send", &mpi.send},
                 {"MPI_Recv", &mpi.receive},
                 {"MPI_Reduce", &mpi.reduce},
                 {"ompi_mpi_op_bor", &mpi.bitwise_or},
                 {"ompi_mpi_comm_world", &mpi.world},
                 {"ompi_mpi_byte", &mpi.byte}};
  for (size_t i = 0; i < COUNT(symbols); i++) {
    void *address = library ? dlsym(library, symbols[i].name) : NULL;
    if (!address) return fail("cannot load Open MPI (%s); add its folder to LD_LIBRARY_PATH", dlerror());
    memcpy(symbols[i].slot, &address, sizeof address);
  }
  return true;
}

/* MPI's calls have no deadline, and cannot be interrupted. */
static void give_up(int signal_number) {
  (void)signal_number;
  static const char message[] = "xrt: timed out waiting for mpirun's other processes: one is late or dead\n";
  ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
  (void)written;
  _exit(EXIT_FAILURE);
}

static bool finish_call(int result, const char *name) {
  alarm(0);
  return result == 0 || fail("%s failed with MPI's error %d", name, result);
}

#define TRY_MPI(function, ...) \
  TRY((alarm(timeout_seconds), finish_call(mpi.function(__VA_ARGS__), #function)))

bool launcher_join(int64_t timeout_ms, process_place *out_place) {
  size_t count = read_variable("OMPI_COMM_WORLD_SIZE");
  if (!count && read_variable("PMI_SIZE") > 1) {
    return fail(
        "this launcher is not Open MPI's, which is the one that xrt can use; start it with that mpirun");
  }
  if (count > 1) {
    int provided;
    timeout_seconds = timeout_ms < 0 ? 0 : (unsigned)((timeout_ms + 999) / 1000);
    TRY(load_mpi());
    (void)signal(SIGALRM, give_up);
    TRY_MPI(init_thread, NULL, NULL, THREAD_SERIALIZED, &provided);
    place = (process_place){count, read_variable("OMPI_COMM_WORLD_RANK"),
                            read_variable("OMPI_COMM_WORLD_LOCAL_RANK")};
  }
  *out_place = place;
  return true;
}

bool launcher_share(void *bytes, size_t size) {
  if (place.count > 1) TRY_MPI(broadcast, bytes, (int)size, mpi.byte, 0, mpi.world);
  return true;
}

bool launcher_collect(size_t from, void *bytes, size_t size) {
  for (size_t done = 0; from && done < size; done += INT_MAX) {
    int count = size - done < INT_MAX ? (int)(size - done) : INT_MAX;
    if (place.index == 0) {
      TRY_MPI(receive, (char *)bytes + done, count, mpi.byte, (int)from, 0, mpi.world, NULL);
    } else {
      TRY_MPI(send, (char *)bytes + done, count, mpi.byte, 0, 0, mpi.world);
    }
  }
  return true;
}

bool launcher_merge(void *bytes, size_t size) {
  for (size_t done = 0; place.count > 1 && done < size; done += INT_MAX) {
    int count = size - done < INT_MAX ? (int)(size - done) : INT_MAX;
    char *part = (char *)bytes + done;
    TRY_MPI(reduce, place.index ? part : IN_PLACE, place.index ? NULL : part, count, mpi.byte, mpi.bitwise_or,
            0, mpi.world);
  }
  return true;
}

bool launcher_leave(void) {
  if (place.count == 1) return true;
  alarm(timeout_seconds);
  return finish_call(mpi.finalize(), "finalize");
}

bool launcher_is_first(void) {
  return place.index == 0;
}
