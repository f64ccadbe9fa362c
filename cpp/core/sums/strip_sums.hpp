// ZᵀZ for a Z with many columns, which is read a panel of rows at a time.
#pragma once

#include "core/sums/cross_products.hpp"

namespace fast_ols {

// One thread's way of reading Z.
class PanelReader {
 public:
  virtual ~PanelReader() = default;

  // Returns these rows, or their transpose if the source says so. They may be padded with zeros.
  virtual View read(Range rows, Tally& tally) = 0;

  // The memory behind them, in pieces of kStripPieceBytes.
  virtual Upcoming upcoming(Range) { return {}; }
};

struct StripSource {
  Index rows;
  Index columns;
  Index leading;  // Of the columns after these, only squares and products with these are wanted.
  bool transposed;
  // Makes a reader for up to so many rows at a time.
  std::function<std::unique_ptr<PanelReader>(Index)> make_reader;
};

// The upper triangle, down to row `leading`, which holds the later columns' squares.
// The rest is zero. The bits do not depend on the number of threads.
Sums sum_strips(const StripSource& source, Precision precision, Workers& workers);

}  // namespace fast_ols
