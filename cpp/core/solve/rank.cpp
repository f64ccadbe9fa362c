#include "core/solve/rank.hpp"

#include <Eigen/Core>

namespace fast_ols {

RankRule::RankRule(const std::vector<double>& tolerance, Index most_rank)
    : tolerance_(tolerance), bounds_(tolerance), room_(most_rank) {}

double RankRule::tolerance_of_residual(const View& lower, Index j) const {
  using Strided = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;
  const Strided factor(lower.hi, j + 1, j, Eigen::OuterStride<>(lower.stride));
  Eigen::VectorXd c = factor.row(j).transpose();
  for (Index i = j - 2; i >= 0; --i) {
    c[i] -= factor.col(i).segment(i + 1, j - i - 1).dot(c.tail(j - i - 1));
  }
  return tolerance_[j] + c.cwiseAbs().dot(Eigen::Map<const Eigen::VectorXd>(tolerance_.data(), j));
}

bool RankRule::is_dependent(const View& lower, Index j, double pivot) {
  if (room_ <= 0 || is_void(pivot, tolerance_[j])) return true;
  // The coefficients cost j² to find. The triangle inequality usually spares us them.
  for (Index i = 0; i < j; ++i) bounds_[j] += std::abs(lower(j, i)) * bounds_[i];
  if (!(pivot > square(bounds_[j]))) bounds_[j] = tolerance_of_residual(lower, j);
  const bool dependent = !(pivot > square(bounds_[j]));
  room_ -= !dependent;
  return dependent;
}

double combined_tolerance(const View& combination, const std::vector<double>& tolerance) {
  double sum = 0;
  for (Index i = 0; i < combination.rows; ++i) sum += std::abs(combination(i)) * tolerance[i];
  return sum;
}

double safe_inverse_norm(const View& gram, const std::vector<double>& tolerance) {
  // With unit columns a residual is at least ‖(c, 1)‖ / √inverse_norm.
  double squares = 0;
  for (Index j = 0; j < gram.rows; ++j) {
    if (!is_void(gram(j, j), tolerance[j])) squares += square(tolerance[j]) / gram(j, j);
  }
  return 1 / (kIndependenceMargin * squares);
}

}  // namespace fast_ols
