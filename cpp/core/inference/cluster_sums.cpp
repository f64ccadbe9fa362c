#include "core/inference/cluster_sums.hpp"

#include <array>
#include <stdexcept>

#include "core/data/partition.hpp"
#include "core/solve/judge.hpp"
#include "core/support/large_products.hpp"

namespace fast_ols {
namespace {

// Where each share of the rows adds its scores. A share adds straight to the sums of the clusters
// whose codes are above those of all earlier shares, and keeps copies of the others after the last
// cluster. Codes follow first appearance, so sorted rows need hardly any copies.
class Destinations {
 public:
  struct Copies {
    std::int32_t first, end;  // codes
    Index place;
  };

  // `ranges` holds the least code and the end of the codes in each share.
  Destinations(Index count, const std::vector<std::pair<std::int32_t, std::int32_t>>& ranges)
      : sink_(count), size_(count + std::ssize(ranges)) {
    std::int32_t reached = 0;
    for (const auto& [first, end] : ranges) {
      copies_.push_back({first, std::max(first, std::min(end, reached)), size_});
      size_ += copies_.back().end - first;
      reached = std::max(reached, end);
    }
  }

  Index size() const { return size_; }
  const std::vector<Copies>& copies() const { return copies_; }

  void find(Index share, const std::int32_t* codes, Index count, std::int32_t* places) const {
    const Copies own = copies_[share];
    const auto offset = static_cast<std::int32_t>(own.place - own.first);
    const auto sink = static_cast<std::int32_t>(sink_ + share);
    for (Index i = 0; i < count; ++i) {
      places[i] = codes[i] < 0 ? sink : codes[i] + (codes[i] < own.end ? offset : 0);
    }
  }

 private:
  Index sink_, size_;
  std::vector<Copies> copies_;
};

struct Sharing {
  std::vector<Rows> shares;
  std::vector<Destinations> destinations;  // for each clustering
};

// As many shares as keep the copies small beside the rows.
Sharing share_out(Rows rows, const std::vector<Clustering>& clusterings, Index width,
                  Workers& workers) {
  constexpr Index kMostCopiedCells = 1 << 20;
  using Range32 = std::pair<std::int32_t, std::int32_t>;
  std::vector<Rows> shares = shares_of(rows, width, 0);
  std::vector<std::vector<Range32>> ranges(clusterings.size(), std::vector<Range32>(shares.size()));
  workers.for_each(std::ssize(shares), [&](Index s, int) {
    for (std::size_t c = 0; c < clusterings.size(); ++c) {
      // As unsigned numbers, negative codes are the largest.
      auto first = static_cast<std::uint32_t>(clusterings[c].count);
      std::int32_t last = -1;
      const std::int32_t* codes = clusterings[c].codes + shares[s].begin;
      for (Index i = 0, count = shares[s].count; i < count; ++i) {
        first = std::min(first, static_cast<std::uint32_t>(codes[i]));
        last = std::max(last, codes[i]);
      }
      if (last >= clusterings[c].count)
        throw std::invalid_argument("a cluster's code is too large");
      ranges[c][s] = {static_cast<std::int32_t>(first), last + 1};
    }
  });
  for (;;) {
    Sharing sharing{shares, {}};
    Index copies = 0, clusters = 0;
    for (std::size_t c = 0; c < clusterings.size(); ++c) {
      copies += sharing.destinations.emplace_back(clusterings[c].count, ranges[c]).size() -
                clusterings[c].count;
      clusters += clusterings[c].count;
    }
    const bool are_few = shares.size() == 2
                             ? copies * 8 <= rows.count
                             : copies * 64 <= rows.count && copies * width <= kMostCopiedCells;
    if (shares.size() == 1 ||
        (are_few && copies <= std::max(clusters + 8, kMostCopiedCells / width)))
      return sharing;
    const std::size_t half = shares.size() / 2;
    for (std::size_t s = 0; s < half; ++s) {
      shares[s] = {shares[2 * s].begin, shares[2 * s].count + shares[2 * s + 1].count};
      for (std::vector<Range32>& own : ranges) {
        own[s] = {std::min(own[2 * s].first, own[2 * s + 1].first),
                  std::max(own[2 * s].second, own[2 * s + 1].second)};
      }
    }
    shares.resize(half);
    for (std::vector<Range32>& own : ranges) own.resize(half);
  }
}

// The sums of one cluster's entries, as a dense row that remembers where it is not zero.
class Touched {
 public:
  explicit Touched(Index size) : values_(size), is_listed_(size) {}

  void add(Index column, double value) {
    if (!std::exchange(is_listed_[column], 1)) listed_.push_back(column);
    values_[column] += value;
  }

  // visit(column, sum)
  template <class Visit>
  void drain(const Visit& visit) {
    for (const Index column : listed_) {
      is_listed_[column] = 0;
      visit(column, std::exchange(values_[column], 0.0));
    }
    listed_.clear();
  }

 private:
  std::vector<double> values_;
  std::vector<std::uint8_t> is_listed_;
  std::vector<Index> listed_;
};

// Takes the rows cluster by cluster, and joins the sums of their entries to the dense ones.
// `factors` holds what multiplies each row's entries.
SparseSums with_entries(const Scoring& scoring, const Partition& partition, Index clusters,
                        const double* factors, const View& dense, Workers& workers) {
  constexpr Index kTasks = 16;
  const Split& split = scoring.split;
  const Index step = count_steps(clusters, kTasks) + 1;
  std::vector<SparseSums> parts(count_steps(clusters, step));
  workers.for_ranges(clusters, step, [&](Index first, Index count) {
    SparseSums& part = parts[first / step];
    EntryReader reader(scoring.table, split, scoring.solution.scaling);
    Touched slots(split.slots), columns(1 + scoring.table.features());
    const Rows own = partition.positions(partition.start(first), partition.start(first + count));
    Rows listed = own.part(0, 0);
    for (Index g = first; g < first + count; ++g) {
      for (Index at = partition.start(g); at < partition.start(g + 1); ++at) {
        if (at == listed.begin + listed.count)
          reader.list(listed = own.part(at - own.begin, kMaxPanelRows));
        const Index i = at - listed.begin;
        const double factor = factors[listed[i]];
        for (std::size_t r = 0; factor != 0 && r < split.runs.size(); ++r) {
          const Entries& entries = reader.entries()[r];
          for (Index e = entries.begin(i); e < entries.end(i); ++e) {
            slots.add(split.runs[r].first_slot + entries.slots[e], factor * entries.value(e));
          }
        }
      }
      for (Index j = 0; j < split.leading(); ++j)
        columns.add(j ? 1 + split.in_panel[j - 1] : 0, dense(j, g));
      slots.drain([&](Index slot, double sum) {
        const Split::Run& run =
            *--std::ranges::upper_bound(split.runs, slot, {}, &Split::Run::first_slot);
        run.columns->for_columns_of(slot - run.first_slot, [&](Index j, double share) {
          columns.add(1 + run.first_feature + j, share * sum);
        });
      });
      columns.drain([&](Index column, double sum) {
        part.columns.push_back(column);
        part.values.push_back(sum);
      });
      part.starts.push_back(std::ssize(part.values));
    }
  });
  SparseSums sums;
  for (SparseSums& part : parts) {
    for (std::size_t g = 1; g < part.starts.size(); ++g)
      sums.starts.push_back(std::ssize(sums.values) + part.starts[g]);
    sums.columns.insert(sums.columns.end(), part.columns.begin(), part.columns.end());
    sums.values.insert(sums.values.end(), part.values.begin(), part.values.end());
    part = {};
  }
  return sums;
}

void add_entries_by_cluster(const Scoring& scoring, const Clustering& clustering,
                            const View& factors, ClusterSums& sums, Workers& workers) {
  // Rows that are left out form one more cluster.
  const Index n = scoring.table.rows();
  std::vector<std::int32_t> whole;
  if (std::any_of(clustering.codes, clustering.codes + n,
                  [](std::int32_t code) { return code < 0; })) {
    whole.assign(clustering.codes, clustering.codes + n);
    for (std::int32_t& code : whole)
      code = code < 0 ? static_cast<std::int32_t>(clustering.count) : code;
  }
  Partition partition(whole.empty() ? clustering.codes : whole.data(), n,
                      clustering.count + !whole.empty(), workers);
  partition.arrange(workers);
  for (Index t = 0; t < factors.columns; ++t) {
    sums.sparse.push_back(with_entries(scoring, partition, clustering.count, factors.column(t),
                                       sums.dense[t], workers));
  }
  sums.dense.clear();
}

// Hides that columns are sparse, for sums so full that dense products are quicker.
class AsDense : public ComputedColumns {
 public:
  explicit AsDense(const Table& table)
      : ComputedColumns(table.rows(), table.features()), table_(table) {}
  void read(Rows rows, Index first, const View& out) const override {
    table_.read(rows, first, out);
  }
  double stored_unit(Index) const override { return 0; }

 private:
  const Table& table_;
};

bool is_full(const Table& sums) {
  // A pair of entries costs about as much as this many products in a dense tile.
  constexpr double kProductsPerPair = 200;
  const auto runs = sums.sparse_features();
  if (runs.empty() || sums.rows() == 0) return false;
  Entries entries;
  double pairs = 0;
  const Index step = count_steps(sums.rows(), 64);
  for (Index g = 0; g < sums.rows(); g += step) {
    runs[0].second->list({g, 1}, entries);
    pairs += square(static_cast<double>(entries.size())) * static_cast<double>(step);
  }
  return kProductsPerPair * pairs >
         square(static_cast<double>(sums.features())) * static_cast<double>(sums.rows());
}

}  // namespace

std::pair<std::vector<ClusterSums>, std::vector<double>> sum_by_cluster(
    const Scoring& scoring, const std::vector<Clustering>& clusterings, Workers& workers) {
  const Index k = scoring.table.targets(), width = scoring.width(), height = scoring.panel_rows();
  const Index padded = round_up(width, kRowMultiple), piece_bytes = height * sizeof(double) / 2;
  constexpr Index kStep = 16, kLookahead = 32, kCachedCells = 1 << 15;
  const Sharing sharing = share_out(scoring.table.all_rows(), clusterings, padded * k, workers);
  std::vector<ClusterSums> sums(clusterings.size());
  for (std::size_t c = 0; c < sums.size(); ++c) {
    sums[c].rows.resize(sharing.destinations[c].size());
    for (Index t = 0; t < k; ++t) {
      const Matrix& own =
          sums[c].dense.emplace_back(padded, sharing.destinations[c].size(), Digits::float64);
      workers.for_ranges(own.columns, (1 << 18) / padded + 1, [&](Index first, Index count) {
        fill_zero(own.column_range(first, count));
      });
    }
  }
  const bool has_entries = !scoring.split.runs.empty();
  const Matrix factors(has_entries ? scoring.table.rows() : 0, k, Digits::float64);
  std::vector<std::vector<double>> lone_rows(sharing.shares.size());

  workers.for_each(std::ssize(sharing.shares), [&](Index s, int) {
    const Rows share = sharing.shares[s];
    Scores scores(scoring);
    const Matrix by_row = Matrix::zeros(padded, kStep, Digits::float64);
    std::vector<std::array<std::int32_t, kMaxPanelRows>> places(sums.size());
    for (Index first = 0; first < share.count; first += height) {
      if (first % (32 * height) == 0) workers.checkpoint();
      const Rows rows = share.part(first, height);
      for (std::size_t c = 0; c < sums.size(); ++c) {
        sharing.destinations[c].find(s, clusterings[c].codes + rows.begin, rows.count,
                                     places[c].data());
      }
      // A few rows at a time, so that fetching the next panel and the next sums overlaps the work.
      // GCC deletes the call of a function that only prefetches.
      const auto fetch_sums = [&](Index begin) __attribute__((always_inline)) {
        for (std::size_t c = 0; c < sums.size(); ++c) {
          const View own = sums[c].dense[0];
          for (Index i = begin;
               own.columns * padded > kCachedCells && i < std::min(begin + kStep, rows.count);
               ++i) {
            prefetch_range(own.column(places[c][i]), 0, padded * Index{sizeof(double)});
          }
        }
      };
      for (Index begin = 0; begin < kLookahead; begin += kStep) fetch_sums(begin);
      scores.read(rows, 0);
      const Upcoming upcoming =
          scores.upcoming(share.part(first + rows.count, height), piece_bytes);
      for (Index begin = 0; begin < rows.count; begin += kStep) {
        const Index count = std::min(kStep, rows.count - begin);
        fetch_sums(begin + kLookahead);
        fetch_share(upcoming, piece_bytes, begin, begin + count, rows.count);
        // Whole squares are quickest to transpose, so the last overlaps the one before.
        const Index rest = width < kRowMultiple ? 0 : width % kRowMultiple;
        const View design = scores.design().row_range(begin, count),
                   out = by_row.column_range(0, count);
        copy_transposed(out.row_range(0, width - rest), design);
        if (rest) {
          copy_transposed(out.row_range(width - kRowMultiple, kRowMultiple),
                          design.column_range(width - kRowMultiple, kRowMultiple));
        }
        for (std::size_t c = 0; c < sums.size(); ++c) {
          const std::int32_t* own = places[c].data() + begin;
          for (Index t = 0; t < k; ++t) {
            kernels().add_entries({{nullptr, own, scores.factors(t) + begin, nullptr},
                                   by_row.column_range(0, count),
                                   sums[c].dense[t]});
          }
        }
      }
      const double* copies = scores.copies();
      for (std::size_t c = 0; c < sums.size(); ++c) {
        double* counts = sums[c].rows.data();
        for (Index i = 0; i < rows.count; ++i) counts[places[c][i]] += copies[i] > 0 ? 1.0 : 0.0;
      }
      for (Index t = 0; has_entries && t < k; ++t) {
        for (Index i = 0; i < rows.count; ++i)
          factors(rows[i], t) = scores.factors(t)[i] * scores.design()(i);
      }
    }
    lone_rows[s] = scores.take_lone_rows();
  });

  for (std::size_t c = 0; c < sums.size(); ++c) {
    for (const Destinations::Copies& copies : sharing.destinations[c].copies()) {
      for (Index g = copies.first, place = copies.place; g < copies.end; ++g, ++place) {
        sums[c].rows[g] += sums[c].rows[place];
        for (const Matrix& own : sums[c].dense) {
          for (Index j = 0; j < width; ++j) own(j, g) += own(j, place);
        }
      }
    }
    sums[c].rows.resize(clusterings[c].count);
    for (Matrix& own : sums[c].dense) own = own.share(own.block(0, 0, width, clusterings[c].count));
    if (has_entries) add_entries_by_cluster(scoring, clusterings[c], factors, sums[c], workers);
  }
  for (std::size_t s = 1; s < lone_rows.size(); ++s) {
    lone_rows[0].insert(lone_rows[0].end(), lone_rows[s].begin(), lone_rows[s].end());
  }
  return {std::move(sums), std::move(lone_rows[0])};
}

std::vector<double> pending_centres(const Scoring& scoring) {
  if (scoring.split.runs.empty()) return {};
  const std::vector<double>& centre = scoring.solution.scaling.centre;
  std::vector<double> pending{0};
  pending.insert(pending.end(), centre.begin(), centre.begin() + scoring.table.features());
  for (const Index j : scoring.split.in_panel) pending[1 + j] = 0;
  return pending;
}

Meat cluster_meat(const std::vector<Table>& sums, bool in_basis, Precision precision,
                  Workers& workers) {
  // Up to this many products, extended ones take less time than judging the others could cost.
  constexpr double kCheapProducts = 1 << 23;
  Meat meat{in_basis, 0, {}, {}};
  for (const Table& given : sums) {
    const Index size = given.features();
    Table dense;
    if (is_full(given)) dense.add_computed(Table::Role::feature, std::make_shared<AsDense>(given));
    const Table& table = dense.features() ? dense : given;
    const bool is_cheap =
        square(static_cast<double>(size)) * static_cast<double>(table.rows()) <= kCheapProducts;
    const Plan plan{Scaling(size),
                    is_cheap || !table.sparse_features().empty() ? Precision::extended : precision};
    const Matrix products = cross_products(table, table.all_rows(), plan, workers).products;
    meat.products.push_back(products.share(products.block(1, 1, size, size)));
    meat.noise = std::max(meat.noise, noise_of(plan.precision, size));
  }
  return meat;
}

void centre_meat(Meat& meat, const std::vector<double>& centres, Workers& workers) {
  const Index size = std::ssize(centres);
  for (Index t = 0; size > 0 && t < std::ssize(meat.products); ++t) {
    // With m the first row, M - c·mᵀ - m·cᵀ + m₀·c·cᵀ = M - c·hᵀ - h·cᵀ for h = m - m₀·c / 2.
    const Matrix& products = meat.products[t];
    const Matrix pair(size, 3, Digits::extended);
    for (Index j = 0; j < size; ++j) {
      pair.set(j, 0, extended(centres[j]));
      pair.set(j, 1, products.get(0, j) - products.get(0, 0) * extended(centres[j] / 2));
      pair.set(j, 2, extended(centres[j]));
    }
    multiply(products, Update::subtract, pair.column_range(0, 2),
             Operand(pair.column_range(1, 2)).transpose(), workers, Part::upper);
  }
}

}  // namespace fast_ols
