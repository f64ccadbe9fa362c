// The table of vector kernels. They allocate nothing and start no threads.
#pragma once

#include "kernels/entry_jobs.hpp"
#include "kernels/small_fits.hpp"

namespace fast_ols {

enum class Scalar : std::uint8_t {
  float64,
  float32,
  float16,
  long_double,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  bit,  // Arrow's booleans. Offsets and strides count bits.
};

// A user's cells as they lie. Cell (i, j) is at data + offset + i * row_stride + j * column_stride.
struct Cells {
  const char* data;
  Index offset;
  Index row_stride;
  Index column_stride;
  Scalar type;
  bool byte_swapped;
};

// out[i] += Σ (cell(i, j) - centre[j]) * coef[j]
struct Combination {
  double* out;
  Index rows;
  Index columns;
  const double* centre;
  const double* coef;
};

enum class Shape : std::uint8_t {
  rectangle,  // sums(i, j) for every pair
  upper,      // sums(i, j) for i <= j; `right` has at least as many columns as `left`
  diagonal,   // sums(0, j) for i == j
};

// sums += leftᵀ · right, for panels of equal stride.
template <class T>
struct Products {
  const T* left;
  const T* right;
  Index rows;  // a multiple of kRowMultiple
  Index left_columns;
  Index right_columns;
  Index stride;
  Shape shape;
  View sums;
  // Extended precision only: per column, its norm, from `norm_bounds`.
  const double* left_bounds;
  const double* right_bounds;
  Upcoming upcoming;
};

enum class Update : std::uint8_t { assign, add, subtract };

// result (=, +=, -=) left · right, or left · rightᵀ, in the precision of `result`.
struct Multiplication {
  View result;
  Update update;
  View left;
  View right;
  bool transpose_right;
  // With each term, a tile fetches the line at this offset in one more of the pieces.
  Upcoming upcoming{};
  Index upcoming_offset = 0;
};

// A strip of a panel holds kStripOf<T> of its columns, in float64 or float32: `strip_rows` terms
// with each column scaled to a norm of about 1, then the scales, then the sums of the paired rows.
// An extended one is followed by a second, for the remainders, and is never single or paired.
struct StripKind {
  bool single;
  bool paired;
  bool extended;
};

// Either way, a sum takes 64 additions, which float32 makes in two runs.
FAST_OLS_INLINE constexpr Index strip_rows(bool paired) { return paired ? 96 : 64; }

// The size of the pieces that the tiles of strips fetch.
constexpr Index kStripPieceBytes = 1536;

// sums (=, +=) leftᵀ · right, over the strips of some panels, which follow each other in memory.
// If the two are the same, only the upper triangle is certain.
struct StripJob {
  StripKind kind;
  const void* left;
  const void* right;
  Index panels;
  Index columns;  // of `right` that are wanted
  double* sums;   // a square as wide as a strip, and then another for its remainders if extended
  bool starts;    // The sums are assigned.
  Upcoming upcoming;
  const void* next;  // more memory to fetch, if there is time
  Index next_bytes;
};

struct WeightSummary {
  Index positive;
  double log_sum;
};

struct Kernels {
  const char* name;
  Index lanes;  // float64 values in a vector

  // out(i, j) = (cell(i, j) - centre[j]) * factor[i]. With `order`, row i is the cells' order[i].
  void (*pack)(const Cells& cells, const Index* order, const double* centre, const double* factor,
               const View& out);

  void (*combine)(const Cells& cells, const Combination& sum);

  // Replaces a padded column of weights by their roots. A negative weight becomes NaN.
  WeightSummary (*root_weights)(View weights);

  // Column 0 of the padded panel holds weights. Zeroes every NaN, and the weight of its row unless
  // that is itself invalid. Returns the number of such rows.
  Index (*drop_missing)(View panel);

  // values(i, j) = (values(i, j) - centre[j]) * factor(i), in the precision of `values`, which are
  // padded. Only their hi is read. A factor without rows stands for ones. Returns whether any lo
  // is needed; if not, lo may be left unwritten.
  bool (*centre_rows)(View values, const double* centre, View factor);

  // strip(t, i) = (strip(t, i) - centre[t]) * factor[i]. Row t's product with the factors is added
  // to totals[t], and its square to squares[t].
  void (*centre_strip)(View strip, const double* centre, const double* factor, double* totals,
                       double* squares);

  // bounds[j] = the norm of padded column j, to within its rounding. It is never zero.
  void (*norm_bounds)(View values, double* bounds);

  void (*products_double)(const Products<double>&);
  void (*products_extended)(const Products<double>&);

  void (*multiply)(const Multiplication&);

  // result (=, +=, -=) left · rightᵀ, for two strips. It is float64, and at most kStrip square.
  void (*multiply_strips)(const View& result, Update update, const double* left,
                          const double* right, Index terms);

  // Term t of the strip is the kStrip values at from + t * stride.
  void (*copy_strip)(double* strip, const double* from, Index stride, Index terms);

  // x = x·T⁻ᵀ and x = x·T⁻¹, where T is a lower triangle of side kStrip with its diagonal inverted.
  // x has whole vectors of rows.
  void (*substitute_forward)(const View& x, const double* triangle);
  void (*substitute_backward)(const View& x, const double* triangle);

  // Makes a strip of some columns of a panel, or of some rows if `by_row`, padded with zeros.
  void (*fill_strip)(StripKind kind, void* strip, const View& from, bool by_row);
  void (*add_strip_products)(const StripJob&);

  // to.hi = from.hiᵀ
  void (*transpose)(const View& to, const View& from);

  // total += part, where total is extended.
  void (*add)(View total, View part);

  void (*add_entries)(const EntriesByRows&);
  void (*add_pairs)(const EntryPairs&);

  void (*running_sums)(const RunningSums&);

  // out(i, ·) = a(a_rows[i], ·) + b(b_rows[i], ·). All three have a vector of spare rows.
  void (*add_rows)(View out, View a, const Index* a_rows, View b, const Index* b_rows);

  void (*sum_groups)(const ShortGroups&);

  // Stops after a row that brings its group to kMostTerms. Returns the entries done.
  Index (*scatter)(const ScatteredRows&);

  void (*solve_small)(const SmallFits&);

  // Runs independent multiply-adds in registers and returns their flops, to measure the peak.
  double (*spin)(Index steps);
};

// The table in use: the widest that this CPU runs, until `use_kernels` names another.
const Kernels& kernels();

// The tables that this CPU runs, best first, ended by a null.
const Kernels* const* available_kernels();

// Returns false if the name is not available. Not to be called while a fit runs.
bool use_kernels(const char* name);

}  // namespace fast_ols
