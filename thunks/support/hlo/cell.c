#include "thunks/support/hlo/cell.h"

#include <math.h>

/* A 16-bit floating-point format. */
typedef struct {
  int fraction_bits, bias;
} format;

static format format_of(xrt_type type) {
  return type == XRT_TYPE_F16 ? (format){10, 15} : (format){7, 127};
}

static uint16_t narrow(format f, double value) {
  unsigned sign = signbit(value) ? 0x8000 : 0, infinity = (2U * f.bias + 1) << f.fraction_bits;
  if (isnan(value)) return (uint16_t)(sign | infinity | 1U << (f.fraction_bits - 1));
  if (value == 0 || isinf(value)) return (uint16_t)(value == 0 ? sign : sign | infinity);
  int exponent = XRT_MAX(ilogb(value), 1 - f.bias);
  /* The significand's leading one adds to the exponent field, as does a carry out of it. */
  unsigned significand = (unsigned)nearbyint(ldexp(fabs(value), f.fraction_bits - exponent));
  unsigned bits = ((unsigned)(exponent + f.bias - 1) << f.fraction_bits) + significand;
  return (uint16_t)(sign | XRT_MIN(bits, infinity));
}

static double widen(format f, uint16_t bits) {
  int field = (bits & 0x7fff) >> f.fraction_bits, fraction = bits & ((1 << f.fraction_bits) - 1);
  double size = field == 2 * f.bias + 1 ? (fraction ? NAN : INFINITY)
                                        : ldexp(fraction | (field > 0) << f.fraction_bits,
                                                XRT_MAX(field, 1) - f.bias - f.fraction_bits);
  return bits & 0x8000 ? -size : size;
}

xrt_cell_class xrt_cell_class_of(xrt_type type) {
  if (type >= XRT_TYPE_S8 && type <= XRT_TYPE_S64) return XRT_CELL_SIGNED;
  if (type == XRT_TYPE_PRED || (type >= XRT_TYPE_U8 && type <= XRT_TYPE_U64)) return XRT_CELL_UNSIGNED;
  return type == XRT_TYPE_BF16 || (type >= XRT_TYPE_F16 && type <= XRT_TYPE_F64) ? XRT_CELL_REAL
                                                                                 : XRT_CELL_NONE;
}

xrt_cell xrt_cell_round(xrt_type type, xrt_cell cell) {
  switch (type) {
    case XRT_TYPE_F64:
      return cell;
    case XRT_TYPE_F32:
      return (xrt_cell){.real = (float)cell.real};
    case XRT_TYPE_F16:
    case XRT_TYPE_BF16:
      return (xrt_cell){.real = widen(format_of(type), narrow(format_of(type), cell.real))};
    case XRT_TYPE_PRED:
      return (xrt_cell){.bits = cell.bits & 1};
    default:
      break;
  }
  unsigned spare = 64 - 8 * (unsigned)xrt_type_size(type);
  cell.bits <<= spare;
  if (xrt_cell_class_of(type) == XRT_CELL_SIGNED) return (xrt_cell){.integer = cell.integer >> spare};
  return (xrt_cell){.bits = cell.bits >> spare};
}

/* Saturates, and takes NaN to 0, as XLA does. */
static xrt_cell to_integer(xrt_type type, double value) {
  bool is_signed = xrt_cell_class_of(type) == XRT_CELL_SIGNED;
  int bits = 8 * (int)xrt_type_size(type) - is_signed;
  uint64_t largest = UINT64_MAX >> (64 - bits);
  if (isnan(value)) return (xrt_cell){.bits = 0};
  if (value >= ldexp(1, bits)) return (xrt_cell){.bits = largest};
  if (!is_signed) return (xrt_cell){.bits = value > 0 ? (uint64_t)value : 0};
  return value <= -ldexp(1, bits) ? (xrt_cell){.bits = ~largest} : (xrt_cell){.integer = (int64_t)value};
}

xrt_cell xrt_cell_convert(xrt_type from, xrt_type to, xrt_cell cell) {
  xrt_cell_class source = xrt_cell_class_of(from), target = xrt_cell_class_of(to);
  if (to == XRT_TYPE_PRED)
    return (xrt_cell){.bits = source == XRT_CELL_REAL ? cell.real != 0 : cell.bits != 0};
  if (source == XRT_CELL_REAL && target != XRT_CELL_REAL) return to_integer(to, cell.real);
  if (source != XRT_CELL_REAL && target == XRT_CELL_REAL) {
    cell.real = source == XRT_CELL_SIGNED ? (double)cell.integer : (double)cell.bits;
  }
  return xrt_cell_round(to, cell);
}

xrt_cell xrt_cell_load(xrt_type type, const void *element) {
  xrt_cell cell = {.bits = 0};
  float single;
  memcpy(&cell, element, xrt_type_size(type));
  memcpy(&single, &cell, sizeof single);
  if (type == XRT_TYPE_F32) return (xrt_cell){.real = single};
  if (type == XRT_TYPE_F16 || type == XRT_TYPE_BF16)
    return (xrt_cell){.real = widen(format_of(type), (uint16_t)cell.bits)};
  return type == XRT_TYPE_PRED ? (xrt_cell){.bits = cell.bits != 0} : xrt_cell_round(type, cell);
}

void xrt_cell_store(xrt_type type, xrt_cell cell, void *out_element) {
  if (type == XRT_TYPE_F32) memcpy(&cell, &(float){(float)cell.real}, sizeof(float));
  if (type == XRT_TYPE_F16 || type == XRT_TYPE_BF16) cell.bits = narrow(format_of(type), cell.real);
  memcpy(out_element, &cell, xrt_type_size(type));
}

void xrt_cells_load(const xrt_shape *shape, const void *array, xrt_cell *out_cells) {
  int64_t strides[XRT_MAX_RANK], index[XRT_MAX_RANK] = {0};
  xrt_walk walk = {shape->rank, shape->dimensions, strides, 0, index};
  xrt_shape_strides(shape, strides);
  for (size_t i = 0, size = xrt_type_size(shape->type); i < shape->element_count; i++, xrt_walk_step(&walk)) {
    out_cells[i] = xrt_cell_load(shape->type, (const uint8_t *)array + walk.offset * size);
  }
}
