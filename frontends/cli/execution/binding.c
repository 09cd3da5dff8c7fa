#include "frontends/cli/execution/binding.h"

#include <stdlib.h>
#include <string.h>

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/arrays/npy_header.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"
#include "frontends/cli/execution/unused.h"

bool binding_has_type(const stored_array *stored, const xrt_model_tensor *tensor) {
  xrt_type type = tensor->type;
  if (stored->opaque_size) return !numpy_type_name(type) && stored->opaque_size == xrt_type_size(type);
  return stored->array.type == type || stored->array.type == carrier_type(type);
}

bool binding_has_shape(const stored_array *stored, const xrt_model_tensor *tensor) {
  TRY(stored->array.rank == tensor->rank);
  for (size_t i = 0; i < tensor->rank; i++) {
    TRY(tensor->dimensions[i] < 0 || tensor->dimensions[i] == stored->array.dimensions[i]);
  }
  return true;
}

/* The arrays that a parameter could take. */
typedef struct {
  const stored_array *explicit, *by_name, *by_number;
} candidates;

typedef struct {
  const char *name;
  size_t index;
} named_parameter;

static int compare_names(const void *left, const void *right) {
  return strcmp(((const named_parameter *)left)->name, ((const named_parameter *)right)->name);
}

static bool offer(const stored_array **slot, const stored_array *stored) {
  const stored_array *earlier = *slot;
  *slot = stored;
  return !earlier || fail("\"%s\" is given twice, in %s and in %s; leave one out", stored->array.name,
                          earlier->path, stored->path);
}

static bool find_candidates(const parameters *wanted, const stored_arrays *arrays, candidates *found) {
  named_parameter *names = POOL_NEW(named_parameter, wanted->count);
  for (size_t i = 0; i < wanted->count; i++) names[i] = (named_parameter){wanted->tensors[i]->name, i};
  qsort(names, wanted->count, sizeof *names, compare_names);
  for (size_t i = 0; i < arrays->count; i++) {
    const stored_array *stored = &arrays->items[i];
    named_parameter key = {stored->array.name};
    if (!key.name) continue;
    const named_parameter *named = bsearch(&key, names, wanted->count, sizeof key, compare_names);
    size_t numbered = parameters_find_number(wanted, number_in(key.name));
    if (stored->is_explicit) {
      TRY(offer(&found[named ? named->index : numbered].explicit, stored));
      continue;
    }
    if (named) TRY(offer(&found[named->index].by_name, stored));
    if (numbered != SIZE_MAX) TRY(offer(&found[numbered].by_number, stored));
  }
  return true;
}

/* A function can name a parameter "arg1" without its being the second. So one scheme that covers every input
 * is preferred to a mixture, and in a mixture an array that a name has claimed has no number. */
static void bind_named(const parameters *wanted, const stored_arrays *arrays, const candidates *found,
                       const stored_array **bound) {
  bool has_all_names = true, has_all_numbers = true;
  bool *is_claimed = POOL_NEW(bool, arrays->count);
  for (size_t i = 0; i < wanted->input_count; i++) {
    has_all_names &= found[i].by_name || found[i].explicit;
    has_all_numbers &= found[i].by_number || found[i].explicit;
    if (found[i].by_name) is_claimed[found[i].by_name - arrays->items] = true;
  }
  bool uses_numbers = has_all_numbers && !has_all_names;
  for (size_t i = 0; i < wanted->count; i++) {
    const stored_array *numbered = found[i].by_number;
    bool takes_number =
        numbered && (uses_numbers || (!found[i].by_name && !is_claimed[numbered - arrays->items]));
    bound[i] = found[i].explicit ? found[i].explicit : takes_number ? numbered : found[i].by_name;
  }
}

static size_t next_unbound(const parameters *wanted, const stored_array **bound, size_t index) {
  while (index < wanted->input_count && bound[index]) index++;
  return index;
}

static bool fail_missing(const parameters *wanted, size_t index, const stored_arrays *arrays) {
  if (!arrays->count) {
    return fail("the program needs inputs (%s); give them with --inputs FILE", parameters_list(wanted));
  }
  short_list list = {0};
  for (size_t i = 0; i < arrays->count; i++) {
    const stored_array *stored = &arrays->items[i];
    short_list_add(&list, stored->array.name ? stored->array.name : stored->path);
  }
  return fail("%s, which is %s, is missing; add an array of that name to those given (%s)",
              parameter_label(wanted, index), parameter_type(wanted, index), short_list_text(&list));
}

static bool bind_in_order(const parameters *wanted, const stored_arrays *arrays, const stored_array **bound) {
  size_t next = next_unbound(wanted, bound, 0);
  for (size_t i = 0; i < arrays->count; i++) {
    const stored_array *stored = &arrays->items[i];
    if (stored->array.name) continue;
    if (next == wanted->input_count) {
      return fail("%s: no input is left for this array; the program's inputs are %s", stored->path,
                  parameters_list(wanted));
    }
    bound[next] = stored;
    next = next_unbound(wanted, bound, next);
  }
  return next == wanted->input_count || fail_missing(wanted, next, arrays);
}

/* Only NAME=FILE says which of two arrays for one parameter is meant. The other then counts as used. */
static bool check_rivals(const parameters *wanted, const stored_arrays *arrays, const candidates *found,
                         const stored_array **bound, bool *is_used) {
  for (size_t i = 0; i < wanted->count; i++) {
    const stored_array *rivals[] = {found[i].by_name, found[i].by_number};
    for (size_t j = 0; j < COUNT(rivals); j++) {
      if (!rivals[j] || is_used[rivals[j] - arrays->items]) continue;
      if (!found[i].explicit) {
        return fail("%s is given twice, as \"%s\" in %s and in %s; leave one out, or choose with NAME=FILE",
                    parameter_label(wanted, i), rivals[j]->array.name, rivals[j]->path, bound[i]->path);
      }
      is_used[rivals[j] - arrays->items] = true;
    }
  }
  return true;
}

/* If JAX dropped an argument from the middle, the last input belongs to a later number than its own. */
static bool check_surplus_numbers(const parameters *wanted, const stored_arrays *arrays,
                                  const candidates *found, const stored_array **bound, bool *is_used) {
  static const char cause[] =
      "JAX drops unused arguments and renumbers the rest, unless the function is compiled with "
      "keep_unused=True";
  size_t last = wanted->input_count;
  while (last && bound[last - 1] != found[last - 1].by_number) last--;
  for (size_t i = 0; i < arrays->count; i++) {
    const stored_array *stored = &arrays->items[i];
    size_t number = is_used[i] ? SIZE_MAX : number_in(stored->array.name);
    if (number == SIZE_MAX) continue;
    is_used[i] = true;
    if (number < wanted->number_count) continue;
    if (last && binding_has_type(stored, wanted->tensors[last - 1]) &&
        binding_has_shape(stored, wanted->tensors[last - 1])) {
      return fail(
          "the program has %zu inputs, and \"%s\" in %s could be the one meant for %s: %s; give only the "
          "arrays that it uses, or name them",
          wanted->number_count, stored->array.name, stored->path, parameter_label(wanted, last - 1), cause);
    }
    report("warning: \"%s\" in %s is not used, as the program has %zu inputs; %s", stored->array.name,
           stored->path, wanted->number_count, cause);
  }
  return true;
}

bool binding_match(const parameters *wanted, const stored_arrays *arrays, const stored_array **out_bound) {
  candidates *found = POOL_NEW(candidates, wanted->count);
  TRY(find_candidates(wanted, arrays, found));
  bind_named(wanted, arrays, found, out_bound);
  TRY(bind_in_order(wanted, arrays, out_bound));
  bool *is_used = POOL_NEW(bool, arrays->count);
  for (size_t i = 0; i < wanted->count; i++) {
    if (out_bound[i]) is_used[out_bound[i] - arrays->items] = true;
  }
  return check_rivals(wanted, arrays, found, out_bound, is_used) &&
         check_surplus_numbers(wanted, arrays, found, out_bound, is_used) &&
         unused_check(wanted, arrays, is_used);
}
