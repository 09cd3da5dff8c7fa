#include "frontends/cli/execution/binding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

enum { LISTED_NAMES = 6 };

/* N for "argN", or for "arr_N" as numpy.savez numbers its arguments; otherwise SIZE_MAX. */
static size_t position_in(const char *name) {
  const char *digits = strncmp(name, "arg", 3) == 0    ? name + 3
                       : strncmp(name, "arr_", 4) == 0 ? name + 4
                                                       : "";
  if (!isdigit((unsigned char)digits[0]) || (digits[0] == '0' && digits[1])) return SIZE_MAX;
  char *end;
  size_t position = strtoull(digits, &end, 10);
  return *end ? SIZE_MAX : position;
}

bool binding_is_input_name(signature inputs, const char *name) {
  for (size_t i = 0; i < inputs.count; i++) {
    if (strcmp(inputs.tensors[i]->name, name) == 0) return true;
  }
  return position_in(name) < inputs.count;
}

const char *binding_label(signature inputs, size_t index) {
  const char *name = inputs.tensors[index]->name;
  return position_in(name) == index ? name : pool_format("arg%zu (\"%s\")", index, name);
}

static const char *extend_list(const char *list, size_t index, size_t count, const char *item) {
  list = pool_format("%s%s%s", list, index ? ", " : "", item);
  bool is_cut = index + 1 == LISTED_NAMES && count > LISTED_NAMES;
  return is_cut ? pool_format("%s and %zu more", list, count - LISTED_NAMES) : list;
}

const char *binding_list_inputs(signature inputs) {
  const char *list = inputs.count ? "" : "none";
  for (size_t i = 0; i < inputs.count && i < LISTED_NAMES; i++) {
    const xrt_tensor_info *tensor = inputs.tensors[i];
    list = extend_list(list, i, inputs.count, pool_format("%s %s", tensor->name, format_tensor(tensor)));
  }
  return list;
}

/* The arrays that each input could take. */
typedef struct {
  const stored_array *by_name, *by_position;
} candidates;

typedef struct {
  const char *name;
  size_t index;
} named_input;

static int compare_names(const void *left, const void *right) {
  return strcmp(((const named_input *)left)->name, ((const named_input *)right)->name);
}

static bool offer(const stored_array **slot, const stored_array *stored) {
  const stored_array *earlier = *slot;
  *slot = stored;
  return !earlier || fail("\"%s\" is given twice, in %s and in %s; leave one out", stored->array.name,
                          earlier->path, stored->path);
}

static bool find_candidates(signature inputs, const stored_arrays *arrays, candidates *found) {
  named_input *names = POOL_NEW(named_input, inputs.count);
  for (size_t i = 0; i < inputs.count; i++) names[i] = (named_input){inputs.tensors[i]->name, i};
  qsort(names, inputs.count, sizeof *names, compare_names);
  for (size_t i = 0; i < arrays->count; i++) {
    const stored_array *stored = &arrays->items[i];
    named_input key = {stored->array.name};
    if (!key.name) continue;
    const named_input *input = bsearch(&key, names, inputs.count, sizeof key, compare_names);
    size_t position = position_in(key.name);
    if (input) TRY(offer(&found[input->index].by_name, stored));
    if (position < inputs.count) TRY(offer(&found[position].by_position, stored));
    if (!input && position != SIZE_MAX && position >= inputs.count) {
      report(
          "warning: \"%s\" in %s is not used, as the program has %zu inputs; JAX drops unused arguments and "
          "renumbers the rest, unless the function is compiled with keep_unused=True",
          key.name, stored->path, inputs.count);
    }
  }
  return true;
}

/* A function can name a parameter "arg1" without its being the second. So one scheme that covers every input
 * is preferred to a mixture, and in a mixture an array that a name has claimed has no position. */
static void bind_named(signature inputs, const stored_arrays *arrays, const candidates *found,
                       const stored_array **bound) {
  bool has_all_names = true, has_all_positions = true;
  bool *is_claimed = POOL_NEW(bool, arrays->count);
  for (size_t i = 0; i < inputs.count; i++) {
    if (!tensor_has_array(inputs.tensors[i])) continue;
    has_all_names &= found[i].by_name != NULL;
    has_all_positions &= found[i].by_position != NULL;
    if (found[i].by_name) is_claimed[found[i].by_name - arrays->items] = true;
  }
  bool uses_positions = has_all_positions && !has_all_names;
  for (size_t i = 0; i < inputs.count; i++) {
    if (!tensor_has_array(inputs.tensors[i])) continue;
    const stored_array *numbered = found[i].by_position;
    bool is_free = numbered && !found[i].by_name && !is_claimed[numbered - arrays->items];
    bound[i] = uses_positions || is_free ? numbered : found[i].by_name;
  }
}

static size_t next_unbound(signature inputs, const stored_array **bound, size_t index) {
  while (index < inputs.count && (bound[index] || !tensor_has_array(inputs.tensors[index]))) index++;
  return index;
}

static bool fail_missing(signature inputs, size_t index, const stored_arrays *arrays) {
  if (!arrays->count) {
    return fail("the program needs inputs (%s); give them with --inputs FILE", binding_list_inputs(inputs));
  }
  const char *list = "";
  for (size_t i = 0; i < arrays->count && i < LISTED_NAMES; i++) {
    const stored_array *stored = &arrays->items[i];
    list = extend_list(list, i, arrays->count, stored->array.name ? stored->array.name : stored->path);
  }
  return fail("input %s, which is %s, is missing; add an array of that name to those given (%s)",
              binding_label(inputs, index), format_tensor(inputs.tensors[index]), list);
}

bool binding_match(signature inputs, const stored_arrays *arrays, const stored_array **out_bound) {
  candidates *found = POOL_NEW(candidates, inputs.count);
  TRY(find_candidates(inputs, arrays, found));
  bind_named(inputs, arrays, found, out_bound);
  size_t next = next_unbound(inputs, out_bound, 0);
  for (size_t i = 0; i < arrays->count; i++) {
    const stored_array *stored = &arrays->items[i];
    if (stored->array.name) continue;
    if (next == inputs.count) {
      return fail("%s: no input is left for this array; the program's inputs are %s", stored->path,
                  binding_list_inputs(inputs));
    }
    out_bound[next] = stored;
    next = next_unbound(inputs, out_bound, next);
  }
  return next == inputs.count || fail_missing(inputs, next, arrays);
}
