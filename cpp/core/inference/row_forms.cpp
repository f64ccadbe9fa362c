#include "core/inference/row_forms.hpp"

#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// out(i) = Σ a(i, j)·b(i, j)
void row_products(const View& a, const View& b, const View& out) {
  fill_zero(out);
  for (Index j = 0; j < a.columns; ++j) {
    if (out.lo) {
      for (Index i = 0; i < out.rows; ++i) out.set(i, 0, out.get(i) + a.get(i, j) * b.get(i, j));
    } else {
      const double *left = a.column(j), *right = b.column(j);
      for (Index i = 0; i < out.rows; ++i) out(i) += left[i] * right[i];
    }
  }
}

}  // namespace

RowForm::RowForm(const Split& split, const Solution& solution, const Basis& basis, View middle,
                 Workers& workers)
    : split_(split), basis_(basis), middle_(middle) {
  if (split.runs.empty()) return;
  const Matrix lifted = split.lift(basis.to_unit(), solution.scaling);
  Matrix half = lifted;
  if (middle.rows) {
    half = Matrix(lifted.rows, middle.columns, digits_of(lifted));
    multiply(half, Update::assign, lifted, middle, workers);
  }
  form_ = Matrix(lifted.rows, lifted.rows, digits_of(lifted));
  multiply(form_, Update::assign, half, Operand(lifted).transpose(), workers, Part::upper);
  mirror(form_, Part::upper, workers);
  leading_ = Matrix::copy_of(form_.column_range(0, split.leading()), digits_of(form_));
  for (Index j = 0; j < leading_.columns; ++j) {
    for (Index i = split.leading(); i < leading_.rows; ++i) {
      leading_.set(i, j, times_two_to(leading_.get(i, j), 1));
    }
  }
}

void RowForm::evaluate(ModelRows& rows, const View& out) const {
  if (!split_.runs.empty()) {
    const Matrix half(out.rows, leading_.columns, digits_of(out));
    rows.multiply_by(leading_, half);
    row_products(half, rows.leading(), out);
    return add_pairs(rows.entries(), out);
  }
  const Matrix unit(out.rows, basis_.size(), digits_of(out));
  basis_.transform(rows.panel(), unit);
  if (!middle_.rows) return row_products(unit, unit, out);
  const Matrix half(out.rows, basis_.size(), digits_of(out));
  multiply(half, Update::assign, unit, middle_);
  row_products(half, unit, out);
}

void RowForm::add_pairs(const std::vector<Entries>& entries, const View& out) const {
  for (std::size_t s = 0; s < entries.size(); ++s) {
    for (std::size_t r = 0; r <= s; ++r) {
      const Entries &left = entries[r], &right = entries[s];
      const View form = form_.block(split_.leading() + split_.runs[r].first_slot,
                                    split_.leading() + split_.runs[s].first_slot, 0, 0);
      const double times = r == s ? 1 : 2;
      right.for_each([&](Index i, Index b) {
        for (Index a = left.begin(i); a < left.end(i); ++a) {
          if (out.lo) {
            const Extended term = form.get(left.slots[a], right.slots[b]) * left.exact_value(a) *
                                  right.exact_value(b);
            out.set(i, 0, out.get(i) + Extended{times * term.hi, times * term.lo});
          } else {
            out(i) += times * form(left.slots[a], right.slots[b]) * left.value(a) * right.value(b);
          }
        }
      });
    }
  }
}

}  // namespace fast_ols
