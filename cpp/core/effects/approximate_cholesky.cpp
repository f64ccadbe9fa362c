#include "core/effects/approximate_cholesky.hpp"

#include <bit>

namespace fast_ols {
namespace {

// Grids and rings stay below this least degree until few nodes are left.
constexpr Index kDenseDegree = 64, kFewestCoreNodes = 512;

// Gives out nodes by their degree when they were last put in. Beyond a limit the order hardly
// matters.
class DegreeQueue {
 public:
  explicit DegreeQueue(Index nodes) : filed_(nodes, kBuckets), buckets_(kBuckets) {}

  static std::int32_t bucket_of(std::int32_t degree) {
    const auto wide = static_cast<std::uint32_t>(degree);
    const int shift = std::max(0, static_cast<int>(std::bit_width(wide)) - 4);
    return 8 * shift + (degree >> shift);
  }

  // A node whose degree has grown is left where it is.
  void put(std::int32_t node, std::int32_t degree) {
    const std::int32_t bucket = bucket_of(degree);
    if (bucket >= filed_[node]) return;
    buckets_[filed_[node] = bucket].push_back(node);
    lowest_ = std::min(lowest_, bucket);
  }

  // A node of about the least degree, or -1.
  template <class Degree>
  std::int32_t take(const Degree& degree) {
    while (lowest_ < kBuckets) {
      if (buckets_[lowest_].empty()) {
        ++lowest_;
        continue;
      }
      const std::int32_t node = buckets_[lowest_].back();
      buckets_[lowest_].pop_back();
      if (filed_[node] != lowest_) continue;
      filed_[node] = kBuckets;
      if (bucket_of(degree(node)) <= lowest_) return node;
      put(node, degree(node));
    }
    return -1;
  }

 private:
  static constexpr std::int32_t kBuckets = 256;
  std::vector<std::int32_t> filed_;
  std::vector<std::vector<std::int32_t>> buckets_;
  std::int32_t lowest_ = 0;
};

}  // namespace

WeightedGraph::WeightedGraph(Index nodes)
    : nodes_(nodes), recent_(std::bit_ceil<std::size_t>(std::min<Index>(nodes * nodes, 1 << 14))) {
  chunks_.reserve(2 * nodes);
}

// A fixed sequence (Knuth's linear congruence), so that the bits are the same on every run.
double WeightedGraph::random() {
  state_ = state_ * 6364136223846793005u + 1442695040888963407u;
  return static_cast<double>(static_cast<std::int64_t>(state_ >> 11)) * 0x1p-53;
}

void WeightedGraph::append(std::int32_t node, Neighbour neighbour) {
  Node& list = nodes_[node];
  if (list.used == Chunk::kSize) {
    std::int32_t chunk = free_;
    if (chunk < 0) {
      chunk = static_cast<std::int32_t>(chunks_.size());
      chunks_.emplace_back();
    } else {
      free_ = chunks_[chunk].next;
    }
    chunks_[chunk].next = std::exchange(list.head, chunk);
    list.used = 0;
  }
  chunks_[list.head].nodes[list.used] = neighbour.node;
  chunks_[list.head].weights[list.used++] = neighbour.weight;
  ++list.degree;
}

void WeightedGraph::link(const Edge& edge) {
  if (!(edge.weight > 0)) return;
  append(edge.a, {edge.b, edge.weight});
  append(edge.b, {edge.a, edge.weight});
}

void WeightedGraph::add_edge(std::int32_t a, std::int32_t b, double weight) {
  const Edge edge{std::min(a, b), std::max(a, b), weight};
  if (recent_.empty()) return link(edge);
  const std::uint32_t hash = static_cast<std::uint32_t>(edge.a) * 0x9e3779b1u + edge.b;
  Edge& slot = recent_[hash & (recent_.size() - 1)];
  if (slot.a == edge.a && slot.b == edge.b) {
    slot.weight += weight;
  } else {
    link(std::exchange(slot, edge));
  }
}

// Each neighbour is joined to one of the heavier ones, drawn by weight.
void WeightedGraph::add_star(std::vector<Neighbour>& neighbours) {
  const Index count = std::ssize(neighbours);
  std::sort(neighbours.begin(), neighbours.end(), [](const Neighbour& a, const Neighbour& b) {
    return a.weight < b.weight || (a.weight == b.weight && a.node < b.node);
  });
  running_sums_.resize(count);
  double total = 0;
  for (Index i = 0; i < count; ++i) running_sums_[i] = total += neighbours[i].weight;
  for (Index i = 0; i + 1 < count; ++i) {
    const double rest = total - running_sums_[i], drawn = running_sums_[i] + random() * rest;
    Index other = i + 1;
    for (Index span = count - other; span > 1; span -= span / 2) {
      other += running_sums_[other + span / 2 - 1] <= drawn ? span / 2 : 0;
    }
    add_edge(neighbours[i].node, neighbours[other].node, neighbours[i].weight * (rest / total));
  }
}

void WeightedGraph::merge_repeats(std::vector<Neighbour>& neighbours) {
  std::int32_t distinct = 0;
  for (const Neighbour neighbour : neighbours) {
    std::int32_t& place = nodes_[neighbour.node].place;
    if (place < 0) {
      neighbours[place = distinct++] = neighbour;
    } else {
      neighbours[place].weight += neighbour.weight;
    }
  }
  neighbours.resize(distinct);
  for (const Neighbour& neighbour : neighbours) nodes_[neighbour.node].place = -1;
}

void WeightedGraph::take_edges(std::int32_t node, std::vector<Neighbour>& neighbours) {
  neighbours.clear();
  Node& list = nodes_[node];
  for (std::int32_t used = list.used; list.head >= 0; used = Chunk::kSize) {
    Chunk& chunk = chunks_[list.head];
    for (std::int32_t i = 0; i < used; ++i) {
      if (nodes_[chunk.nodes[i]].degree >= 0)
        neighbours.push_back({chunk.nodes[i], chunk.weights[i]});
    }
    const std::int32_t next = std::exchange(chunk.next, free_);
    free_ = std::exchange(list.head, next);
  }
  list = {};
}

// Leaves one edge for each pair, so that degrees count neighbours.
void WeightedGraph::settle(Workers& workers) {
  for (const Edge& edge : std::exchange(recent_, {})) link(edge);
  std::vector<Neighbour> neighbours;
  for (std::int32_t node = 0; node < std::ssize(nodes_); ++node) {
    if (node % 4096 == 0) workers.checkpoint();
    if (nodes_[node].degree < 2) continue;
    take_edges(node, neighbours);
    merge_repeats(neighbours);
    for (const Neighbour& neighbour : neighbours) append(node, neighbour);
  }
}

ApproximateCholesky::ApproximateCholesky(WeightedGraph graph, bool thorough, Workers& workers) {
  graph.settle(workers);
  const auto ground = static_cast<std::int32_t>(graph.nodes_.size() - 1);
  const auto degree = [&](std::int32_t node) { return graph.nodes_[node].degree; };
  DegreeQueue queue(ground);
  for (std::int32_t node = ground - 1; node >= 0; --node) queue.put(node, degree(node));
  grounded_.push_back(ground);
  steps_.reserve(ground);
  std::vector<Neighbour> neighbours;
  for (std::int32_t node; (node = queue.take(degree)) >= 0;) {
    if (steps_.size() % 1024 == 0) workers.checkpoint();
    const auto nodes_left = static_cast<Index>(ground - steps_.size() - grounded_.size());
    left_a_core_ |= !thorough && degree(node) > kDenseDegree && nodes_left > kFewestCoreNodes;
    graph.take_edges(node, neighbours);
    if (left_a_core_) {
      double pivot = 0;
      for (const Neighbour& neighbour : neighbours) pivot += neighbour.weight;
      steps_.push_back({node, 0, pivot > 0 ? 1 / pivot : 0});
      continue;
    }
    graph.nodes_[node].degree = -1;
    for (const Neighbour& neighbour : neighbours) --graph.nodes_[neighbour.node].degree;
    graph.merge_repeats(neighbours);
    if (neighbours.empty()) {
      grounded_.push_back(node);
      continue;
    }
    if (neighbours.size() > 1) graph.add_star(neighbours);
    double pivot = 0;
    for (const Neighbour& neighbour : neighbours) pivot += neighbour.weight;
    steps_.push_back({node, static_cast<std::int32_t>(neighbours.size()), 1 / pivot});
    for (const Neighbour& neighbour : neighbours) {
      entries_.push_back({neighbour.node, neighbour.weight / pivot});
      if (neighbour.node != ground) queue.put(neighbour.node, degree(neighbour.node));
    }
  }
}

}  // namespace fast_ols
