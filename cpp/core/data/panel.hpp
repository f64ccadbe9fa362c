// A few hundred rows of √w·[1, X - centre, y - centre], small enough to stay in cache.
#pragma once

#include "core/data/scaling.hpp"

namespace fast_ols {

// What the cross-products do not say about the rows.
struct Tally {
  Index rows = 0;  // with a positive weight and no missing value
  Index dropped = 0;
  double log_weights = 0;

  Tally& operator+=(const Tally& other) {
    rows += other.rows;
    dropped += other.dropped;
    log_weights += other.log_weights;
    return *this;
  }
};

struct Range {
  Index first;
  Index count;
};

// Changes to the weights, with an entry for each row that is read. Either may be null.
struct Adjustments {
  const std::uint8_t* lacking = nullptr;  // as from `lacking_a_target`
  const double* decay = nullptr;          // factors

  Adjustments from(Index row) const {
    return {lacking ? lacking + row : nullptr, decay ? decay + row : nullptr};
  }
};

class Panel {
 public:
  // Holds all the features and the given targets. Extended panels round nothing.
  // The table and the scaling must outlive the panel. The scaling's centre may change between
  // reads.
  Panel(const Table& table, const Scaling& scaling, Range targets, Index capacity, Digits digits,
        Missing missing);

  // An invalid value is not noticed here: it leaves a NaN or an infinity in its column.
  Tally read(Rows rows, Adjustments adjustments = {});

  // The rows last read, padded with zeros. `lo` is null where it would be all zeros.
  const View& values() const { return values_; }
  View features() const { return values_.column_range(1, table_.features()); }
  View targets() const { return values_.column_range(1 + table_.features(), targets_.count); }

  Missing missing() const { return missing_; }

  // Gives the values a `lo`, so that they can be worked on in extended precision.
  void keep_remainders();

  // The memory behind other rows, for the kernels to fetch while they work on these.
  Upcoming upcoming(Rows rows, Index piece_bytes);

 private:
  template <class Visit>
  void for_ranges(const Visit& visit) const;
  bool is_plain() const { return !storage_.lo && !scaled_ && missing_ == Missing::raise; }
  void start(Rows rows, Adjustments adjustments);
  Tally read_directly(Rows rows);
  Tally read_in_steps(Rows rows);
  Tally read_with_remainders(Rows rows);
  void read_weights(Rows rows, Adjustments adjustments);
  Tally root_weights(Index rows, Index dropped);
  void scale(Index rows);

  const Table& table_;
  const Scaling& scaling_;
  Range targets_;
  Missing missing_;
  bool scaled_;
  bool weighted_ = false;
  Index ones_ = 0;  // leading entries of column 0 that are known to be 1
  Matrix storage_;
  Matrix remainders_;  // for `read_with_remainders`
  View values_{};
  std::vector<const char*> upcoming_;
};

}  // namespace fast_ols
