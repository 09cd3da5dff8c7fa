/* A text file with a line for each run of a thunk: its checksum, and then which run it is. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"
#include "frontends/cli/observe/records.h"

enum { CHECKSUM_WIDTH = 17, MAX_LINE = 512 };

static const char heading[] = "xrt checksums 1";

/* The ranks take turns, because a difference on one soon spreads to the others. */
typedef struct {
  const rank_records *all;
  size_t position, member;
  char line[MAX_LINE];
} cursor;

static void format_line(cursor *at, const xrt_thunk_record *record) {
  char iteration[40] = "";
  if (record->iteration >= 0)
    (void)snprintf(iteration, sizeof iteration, ", iteration %" PRId64, record->iteration);
  (void)snprintf(at->line, sizeof at->line, "%016" PRIx64 " thunk %zu (%s %.200s)%s, rank %zu",
                 record->checksum, record->thunk, record->kind, record->annotation, iteration,
                 at->all->first_rank + at->member);
  mask_control_codes(at->line);
}

static bool next_line(cursor *at) {
  for (size_t ended = 0; ended < at->all->count; ended++) {
    const xrt_thunk_records *list = at->all->lists[at->member];
    bool has_record = at->position < list->count;
    if (has_record) format_line(at, list->records[at->position]);
    at->member = (at->member + 1) % at->all->count;
    at->position += at->member == 0;
    if (has_record) return true;
  }
  return false;
}

bool write_checksums(FILE *file, const void *content) {
  bool is_written = fprintf(file, "%s\n", heading) > 0;
  for (cursor at = {content}; is_written && next_line(&at);) is_written = fprintf(file, "%s\n", at.line) > 0;
  return is_written;
}

static bool read_line(FILE *file, char line[MAX_LINE]) {
  if (!fgets(line, MAX_LINE, file)) return false;
  line[strcspn(line, "\r\n")] = 0;
  return true;
}

static const char *run_of(const char *line) {
  return printable(line + strnlen(line, CHECKSUM_WIDTH));
}

static bool compare_lines(FILE *file, const char *path, const rank_records *checksums) {
  char saved[MAX_LINE];
  if (!read_line(file, saved) || strcmp(saved, heading) != 0)
    return fail("%s is not a file from --save-checksums", path);
  for (cursor at = {checksums}; next_line(&at);) {
    if (!read_line(file, saved)) return fail("%s ends before %s", path, run_of(at.line));
    if (strcmp(saved, at.line) == 0) continue;
    if (strcmp(run_of(saved), run_of(at.line)) != 0) {
      return fail("this run has %s where %s has %s; is it from another executable?", run_of(at.line), path,
                  run_of(saved));
    }
    return fail("the first to differ from %s is %s", path, run_of(at.line));
  }
  return !read_line(file, saved) || fail("this run ends, but %s goes on with %s", path, run_of(saved));
}

bool compare_checksums(const char *path, const rank_records *checksums) {
  FILE *file = fopen(path, "re");
  if (!file) return fail("cannot read %s: %s", path, strerror(errno));
  bool are_same = compare_lines(file, path, checksums);
  (void)fclose(file);
  return are_same;
}
