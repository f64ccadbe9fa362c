#include "core/inference/influence.hpp"

#include "core/inference/diagnostic_tolerances.hpp"

namespace fast_ols {
namespace {

constexpr Index kHeight = FittedRows::kHeight;

// Rows whose float64 results have cancelled. There are at most about as many as the rank.
struct Doubts {
  std::vector<Index> panels;    // the first row of each that has a leverage near 1
  std::vector<Index> outliers;  // rows that make up nearly all of rss
  Index exact = 0;
};

// out[i] = Σ a(i, j)·b(i, j), for padded rows.
void row_products(const View& a, const View& b, double* out) {
  for (Index i = 0; i < a.rows; i += kRowMultiple) {
    double lanes[kRowMultiple] = {};
    for (Index j = 0; j < a.columns; ++j) {
      const double *left = &a(i, j), *right = &b(i, j);
      for (Index lane = 0; lane < kRowMultiple; ++lane) lanes[lane] += left[lane] * right[lane];
    }
    std::copy_n(lanes, kRowMultiple, out + i);
  }
}

// The inverse of XᵀX in the split coordinates. Empty if there are no sparse columns.
Matrix split_inverse(const FittedRows& rows, const Basis& basis) {
  if (rows.split().runs.empty()) return {};
  const Matrix lifted = rows.split().lift(basis.to_unit(), rows.solution().scaling);
  const Matrix inverse(lifted.rows, lifted.rows, Digits::float64);
  rows.workers().for_ranges(inverse.columns, 48, [&](Index first, Index count) {
    multiply_transposed(inverse.column_range(first, count), Update::assign, lifted,
                        lifted.row_range(first, count));
  });
  return inverse;
}

// Each row's quadratic form in that inverse, at the cost of its entries' pairs.
void sparse_leverages(const Split& split, const View& inverse, const ModelRows& reader,
                      const View& scratch, double* out) {
  const View dense = reader.leading();
  multiply(scratch, Update::assign, dense, inverse.block(0, 0, dense.columns, dense.columns));
  row_products(scratch, dense, out);
  std::vector<std::pair<Index, double>> earlier;
  for (Index i = 0; i < reader.entries()[0].rows; ++i) {
    earlier.clear();
    for (std::size_t r = 0; r < split.runs.size(); ++r) {
      const Entries& entries = reader.entries()[r];
      for (Index at = entries.begin(i); at < entries.end(i); ++at) {
        const Index place = split.leading() + split.runs[r].first_slot + entries.slots[at];
        const double* column = inverse.column(place);
        const double value = entries.value(at);
        double crossed = 0;
        for (Index j = 0; j < dense.columns; ++j) crossed += dense(i, j) * column[j];
        for (const auto& [other, its_value] : earlier) crossed += its_value * column[other];
        out[i] += value * (2 * crossed + value * column[place]);
        earlier.emplace_back(place, value);
      }
    }
  }
}

class Measurer {
 public:
  Measurer(const FittedRows& rows, const View& out, Doubts& doubts)
      : basis_(rows.solution(), rows.workers()),
        split_(rows.split()),
        inverse_(split_inverse(rows, basis_)),
        out_(out),
        doubts_(doubts),
        frequency_(rows.frequency()),
        to_copies_(rows.solution().scaling.weight_exponent),
        df_(rows.statistics().df_resid()),
        rank_(static_cast<double>(rows.statistics().rank())),
        inverse_sigma_(rows.is_rounding(rows.rss()) ? kNan : std::sqrt(df_ / rows.rss())),
        least_room_(kExactLeverageGap * std::max(1.0, rows.solution().inverse_norm)) {}

  Index scratch_columns() const { return inverse_.empty() ? basis_.size() : split_.leading(); }

  // `is_final` says that the solution is from extended sums, so 1 - leverage can be trusted.
  void measure(const ResidualPanel& part, const View& unit, bool is_final) {
    const Panel& panel = part.reader.panel();
    const Index count = part.rows.count;
    double leverage[kHeight], room[kHeight], share[kHeight];
    if (inverse_.empty()) {
      basis_.transform(panel, unit, part.upcoming);
      row_products(unit, unit, leverage);
    } else {
      sparse_leverages(split_, inverse_, part.reader, unit, leverage);
    }
    for (Index i = 0; i < count; ++i) share[i] = part.roots[i] > 0 ? 1 : kNan;
    for (Index i = 0; frequency_ && i < count; ++i) share[i] /= to_copies_(square(part.roots[i]));
    bool is_doubtful = false;
    for (Index i = 0; i < count; ++i) {
      leverage[i] *= share[i];
      room[i] = 1 - leverage[i];
      is_doubtful |= room[i] < kLeastDifference;
    }
    if (is_doubtful && !is_final) return note([&] { doubts_.panels.push_back(part.rows.begin); });
    for (Index i = 0; is_doubtful && i < count; ++i) {
      if (!(room[i] < kLeastDifference)) continue;
      Extended sum{};
      for (Index j = 0; j < unit.columns; ++j) sum = sum + unit.get(i, j) * unit.get(i, j);
      const Extended copies = panel.values().get(i) * panel.values().get(i);
      if (frequency_) sum = sum / (copies * extended(to_copies_(1)));
      leverage[i] = std::min(sum.hi, 1.0);
      room[i] = (extended(1) - sum).hi;
      if (room[i] >= least_room_) continue;
      room[i] = kNan;
      note([&] { ++doubts_.exact; });
    }
    finish(part, leverage, room, share);
  }

 private:
  void finish(const ResidualPanel& part, const double* leverage, const double* room,
              const double* share) {
    const Index count = part.rows.count;
    const View out = out_.row_range(part.rows.begin, count);
    const double df = df_, others = df_ > 1 ? df_ - 1 : kNan, per_parameter = 1 / rank_;
    const double inverse_sigma = inverse_sigma_;
    double left[kHeight];  // rss without the row, in units of σ²
    std::copy_n(leverage, count, out.column(kLeverage));
    for (Index i = 0; i < count; ++i) {
      const double inverse_room = 1 / room[i];
      const double standardised =
          part.residuals[i] * inverse_sigma * std::sqrt(std::abs(share[i] * inverse_room));
      left[i] = df - square(standardised);
      out(i, kStandardised) = standardised;
      out(i, kCook) = square(standardised) * leverage[i] * inverse_room * per_parameter;
    }
    for (Index i = 0; i < count; ++i)
      out(i, kStudentised) = out(i, kStandardised) * std::sqrt(std::abs(others / left[i]));
    for (Index i = 0; df > 1 && i < count; ++i) {
      // Only a row that counts once can be left out whole.
      if (left[i] < kLeastDifference * df && tidy_count(share[i]) == 1)
        note([&] { doubts_.outliers.push_back(part.rows.begin + i); });
    }
  }

  template <class Change>
  void note(const Change& change) {
    const std::lock_guard lock(mutex_);
    change();
  }

  Basis basis_;
  const Split& split_;
  Matrix inverse_;
  View out_;
  Doubts& doubts_;
  std::mutex mutex_;
  bool frequency_;
  PowerOfTwo to_copies_;
  double df_, rank_, inverse_sigma_, least_room_;
};

}  // namespace

Index influence(FittedRows& rows, const View& out) {
  Doubts doubts;
  const bool is_close = rows.is_close();
  if (is_close) rows.sharpen();
  Measurer first(rows, out, doubts);
  rows.read_all(first.scratch_columns(), [&](const ResidualPanel& part, const View& scratch) {
    first.measure(part, scratch, is_close);
  });
  if (!doubts.panels.empty()) {
    rows.sharpen();
    Measurer again(rows, out, doubts);
    rows.workers().for_each(std::ssize(doubts.panels), [&](Index task, int) {
      rows.read_one(doubts.panels[task], again.scratch_columns(),
                    [&](const ResidualPanel& part, const View& scratch) {
                      again.measure(part, scratch, true);
                    });
    });
  }
  const double df = rows.statistics().df_resid();
  for (const Index row : doubts.outliers) {
    out(row, kStudentised) =
        out(row, kStandardised) * std::sqrt(rows.rss() / df * (df - 1) / rows.rss_without(row));
  }
  return doubts.exact;
}

}  // namespace fast_ols
