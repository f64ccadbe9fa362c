#include "core/sums/row_products.hpp"

#include "core/sums/strip_sums.hpp"
#include "core/sums/thin_row_products.hpp"

namespace fast_ols {
namespace {

// Features that are read at a time, and summed in one run.
constexpr Index kBlock = 64;

class FeatureReader : public PanelReader {
 public:
  FeatureReader(WideRows& data, Index most, Digits digits)
      : data_(data), block_(data.make_block(most, digits)) {}

  View read(Range features, Tally&) override {
    return data_.read(features.first, block_.column_range(0, features.count));
  }

 private:
  WideRows& data_;
  Matrix block_;
};

}  // namespace

Matrix row_products(WideRows& data, Digits digits, Workers& workers) {
  if (data.is_mostly_thin()) return thin_row_products(data, digits, workers);
  const Index n = data.tally().rows;
  const auto make_reader = [&](Index most) {
    return std::make_unique<FeatureReader>(data, most, digits);
  };
  const Matrix sums =
      sum_strips({data.features(), n, n, true, make_reader}, precision_of(digits), workers)
          .products;
  return sums.share(sums.row_range(0, n));
}

Matrix fitted_rows(WideRows& data, const View& slopes, const View* multipliers, Workers& workers) {
  if (data.is_mostly_thin()) return thin_fitted_rows(data, slopes, multipliers, workers);
  constexpr Index kTaskCells = 1 << 16;
  const Index n = data.tally().rows, p = data.features(), k = slopes.columns;
  const Index step = round_up(std::max(kTaskCells / n, kBlock), kBlock);
  const Index tasks = count_steps(p, step), width = std::min(kBlock, p);
  const Digits digits = digits_of(slopes);
  struct Room {
    Matrix block, turned, part;
  };
  PerSlot<Room> rooms(workers, tasks);
  const auto sum_task = [&](Index task, int slot) {
    Room& room = rooms.get(slot);
    if (room.block.empty())
      room = {data.make_block(width, digits), {width, n, digits}, {n, k, digits}};
    const Matrix total = Matrix::zeros(n, k, Digits::extended);
    for (Index first = task * step; first < std::min(p, (task + 1) * step); first += kBlock) {
      const Index count = std::min(kBlock, p - first);
      const View values = data.read(first, room.block.column_range(0, count));
      if (multipliers) {
        copy_transposed(room.turned.row_range(0, count), values);
        multiply(slopes.row_range(first, count), Update::assign, room.turned.row_range(0, count),
                 *multipliers);
      }
      multiply(room.part, Update::assign, values, slopes.row_range(first, count));
      kernels().add(total, room.part);
    }
    return total;
  };
  return reduce(workers, tasks, sum_task,
                [](const Matrix& total, const Matrix& part) { kernels().add(total, part); });
}

}  // namespace fast_ols
