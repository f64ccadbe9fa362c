// Threaded products of large matrices. The bits do not depend on the number of threads.
#pragma once

#include "core/support/matrix.hpp"
#include "core/support/parallel.hpp"

namespace fast_ols {

enum class Part : std::uint8_t { whole, upper, lower };

// One side of a product: a matrix or its transpose. If `nonzero` names a triangle of the stored
// matrix, the rest must hold zeros, and most of those are skipped.
struct Operand : View {
  Operand(const View& matrix, Part part = Part::whole) : View(matrix), nonzero(part) {}

  Operand transpose() const {
    Operand result = *this;
    result.is_transposed = !is_transposed;
    return result;
  }

  Part nonzero;
  bool is_transposed = false;
};

// A float64 product adds this many terms in a run, and then adds up the runs.
constexpr Index kTermsPerRun = 192;

// result (=, +=, -=) left·right, in the precision of `result`. If only a triangle is `wanted`,
// entries beyond it may or may not be computed.
void multiply(const View& result, Update update, const Operand& left, const Operand& right,
              Workers& workers, Part wanted = Part::whole);

// Adds a·bᵀ, which must be symmetric, to the upper triangle, and mirrors that, in one sweep.
void add_and_mirror(const View& symmetric, const View& a, const View& b, Workers& workers);

// Fills the other triangle from this one.
void mirror(const View& symmetric, Part from, Workers& workers);

// Copies `from` (kStrip rows at most), or its transpose, to a strip, and pads it with zeros.
void pack_strip(double* strip, const View& from, bool transpose);

}  // namespace fast_ols
