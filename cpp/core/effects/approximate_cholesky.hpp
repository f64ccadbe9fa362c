// A sparse approximate inverse of a graph's Laplacian (Kyng and Sachdeva, 2016).
//
// Nodes are eliminated in order of degree. Each would join all its neighbours to each other, and a
// random tree with the same expectation takes that clique's place. Chains and trees come out exact.
#pragma once

#include <span>

#include "core/effects/level_table.hpp"

namespace fast_ols {

struct Neighbour {
  std::int32_t node;
  double weight;
};

class WeightedGraph {
 public:
  explicit WeightedGraph(Index nodes);

  void add_edge(std::int32_t a, std::int32_t b, double weight);

  // Adds what eliminating a node with these neighbours leaves. Reorders them.
  void add_star(std::vector<Neighbour>& neighbours);

  // Adds up the entries of each node.
  void merge_repeats(std::vector<Neighbour>& neighbours);

 private:
  friend class ApproximateCholesky;

  // Part of a node's list of edges. An edge to an eliminated node stays there, and is passed over.
  struct Chunk {
    static constexpr int kSize = 5;
    double weights[kSize];
    std::int32_t nodes[kSize];
    std::int32_t next;
  };
  struct Node {
    std::int32_t head = -1, used = Chunk::kSize;  // the newest chunk, and its entries
    std::int32_t degree = 0;                      // -1 once eliminated
    std::int32_t place = -1;                      // for `merge_repeats`
  };
  struct Edge {
    std::int32_t a = -1, b = -1;
    double weight = 0;
  };

  void append(std::int32_t node, Neighbour neighbour);
  void link(const Edge& edge);
  void settle(Workers& workers);
  void take_edges(std::int32_t node, std::vector<Neighbour>& neighbours);
  double random();

  std::vector<Node> nodes_;
  std::vector<Chunk> chunks_;
  std::int32_t free_ = -1;
  std::vector<Edge> recent_;  // Repeats of an edge add up here, until the graph is settled.
  std::vector<double> running_sums_;
  std::uint64_t state_ = 0;
};

class ApproximateCholesky {
 public:
  // The last node is the ground: it is never eliminated, and its value stays zero.
  // Unless it is `thorough`, it leaves a dense core to its diagonal: such a core costs the most to
  // eliminate, and is usually well mixed.
  ApproximateCholesky(WeightedGraph graph, bool thorough, Workers& workers);

  bool left_a_core() const { return left_a_core_; }

  // values = an approximate solution, in which one node of each component is zero.
  template <class L>
  void solve(L* values) const {
    const Neighbour* entry = entries_.data();
    for (const Step& step : steps_) {
      const L own = values[step.node];
      for (const Neighbour* end = entry + step.entries; entry < end; ++entry) {
        values[entry->node] += own * entry->weight;
      }
    }
    for (std::int32_t node : grounded_) values[node] = L{};
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      L own = values[step->node] * step->inverse_pivot;
      for (const Neighbour* end = entry - step->entries; entry > end;) {
        --entry;
        own += values[entry->node] * entry->weight;
      }
      values[step->node] = own;
    }
  }

 private:
  struct Step {
    std::int32_t node, entries;
    double inverse_pivot;
  };

  std::vector<Step> steps_;
  std::vector<Neighbour> entries_;  // with their shares of the pivot
  std::vector<std::int32_t> grounded_;
  bool left_a_core_ = false;
};

}  // namespace fast_ols
