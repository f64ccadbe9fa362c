// Rows are added up in four levels, each short, so that the rounding stays that of
// kStripSumRoundoffs: a panel in registers, a slab of panels, a chunk of slabs in float64, and the
// chunks in double-double.
#include "core/sums/strip_sums.hpp"

#include "kernels/cpu.hpp"

namespace fast_ols {
namespace {

constexpr Index kSlabsPerChunk = 16;
// The left strips that meet each right strip in turn stay in the second-level cache.
constexpr Index kCachedBytes = 460 << 10;
// A thread has tiles of its own only while they are this small.
constexpr Index kOwnTileBytes = 12 << 20;
// With tiles below this size, a slab is short, so that all of a thread's memory stays in cache.
constexpr Index kSmallTileBytes = 256 << 10;

// How the work is cut up, which depends on the shape alone.
struct Layout {
  StripKind kind;
  Index planes, columns, side, strips, leading_strips;
  Index panel_rows, slab_panels, chunk_rows;

  Layout(const StripSource& source, Precision precision)
      : kind{precision == Precision::float32,
             precision != Precision::extended && has_separate_adders(),
             precision == Precision::extended},
        planes(kind.extended ? 2 : 1),
        columns(source.columns),
        side(kind.single ? kStripOf<float> : kStrip),
        strips(count_steps(columns, side)),
        leading_strips(count_steps(source.leading, side)),
        panel_rows(strip_rows(kind.paired)),
        slab_panels(tile_bytes() <= kSmallTileBytes ? 2 : 4) {
    // Equal chunks, which two or four threads can share if each is long enough to repay its tiles.
    constexpr Index kFewestRows = 320;
    Index chunks = count_steps(source.rows, kSlabsPerChunk * slab_rows());
    if (tile_bytes() <= kOwnTileBytes && source.rows >= 2 * kFewestRows)
      chunks = round_up(chunks, source.rows >= 16 * kFewestRows ? 4 : 2);
    chunk_rows = round_up(count_steps(source.rows, chunks), panel_rows);
  }

  Index slab_rows() const { return slab_panels * panel_rows; }
  Index panel_cells() const { return planes * (panel_rows + 2) * kStrip; }  // counted in float64
  Index strip_bytes() const { return slab_panels * panel_cells() * Index{sizeof(double)}; }
  Index width(Index strip) const { return std::min(side, columns - strip * side); }
  Index tiles() const { return strips * (strips + 1) / 2; }
  Index tile_cells() const { return planes * side * side; }
  Index tile_bytes() const { return tiles() * tile_cells() * Index{sizeof(double)}; }
  Index group() const { return std::max<Index>(1, kCachedBytes / strip_bytes()); }
  bool is_wanted(Index i, Index j) const { return i < leading_strips || i == j; }

  Matrix make_slab() const { return {slab_panels * panel_cells(), strips, Digits::float64}; }
  Matrix make_tiles() const { return {tiles() * tile_cells(), 1, Digits::float64}; }
  View tile(const View& all, Index i, Index j) const {
    double* start = all.hi + (j * (j + 1) / 2 + i) * tile_cells();
    return {start, kind.extended ? start + side * side : nullptr, side, width(j), side};
  }
};

// Spreads the fetching of the next slab evenly over the tiles of this one.
class Fetches {
 public:
  Fetches() = default;
  Fetches(Upcoming all, Index tiles) : all_(all), tiles_(tiles) {}

  Upcoming next() {
    const Index end = all_.count * ++done_ / tiles_, first = std::exchange(first_, end);
    return {all_.pieces + first, end - first};
  }

 private:
  Upcoming all_{};
  Index tiles_ = 1, done_ = 0, first_ = 0;
};

class StripSums {
 public:
  StripSums(const StripSource& source, Precision precision, Workers& workers)
      : source_(source),
        layout_(source, precision),
        workers_(workers),
        chunks_(count_steps(source.rows, layout_.chunk_rows)),
        sums_{Matrix(source.leading + 1, source.columns, Digits::extended), {}} {}

  Sums run() && {
    const Index threads = workers_.slots(std::max(chunks_, layout_.tiles()));
    // Passing strips between cores is slow, so threads take whole chunks if there are enough.
    const bool own =
        layout_.tile_bytes() <= kOwnTileBytes && 5 * chunks_ >= 4 * round_up(chunks_, threads);
    own ? sum_chunks_apart(threads) : sum_chunks_together();
    return std::move(sums_);
  }

 private:
  struct Room {
    Room(const StripSource& source, const Layout& layout, bool with_slab)
        : reader(source.make_reader(layout.panel_rows)),
          slab(with_slab ? layout.make_slab() : Matrix{}) {}
    std::unique_ptr<PanelReader> reader;
    Matrix slab;
  };

  Range part(Range rows, Index first, Index most) const {
    return {rows.first + first, std::clamp<Index>(rows.count - first, 0, most)};
  }
  Range chunk(Index index) const {
    return part({0, source_.rows}, index * layout_.chunk_rows, layout_.chunk_rows);
  }

  Tally fill(PanelReader& reader, const View& slab, Range rows, Index panel) const {
    Tally tally;
    const Range own = part(rows, panel * layout_.panel_rows, layout_.panel_rows);
    const View values = reader.read(own, tally);
    for (Index s = 0; s < layout_.strips; ++s) {
      const Index first = s * layout_.side, width = layout_.width(s);
      kernels().fill_strip(
          layout_.kind, slab.column(s) + panel * layout_.panel_cells(),
          source_.transposed ? values.row_range(first, width) : values.column_range(first, width),
          source_.transposed);
    }
    return tally;
  }

  // The group of left strips from `top` on, against some right strips.
  void multiply_group(const View& slab, Index panels, bool starts, const View& tiles, Index top,
                      Range right, Fetches& fetches) const {
    for (Index j = right.first; j < right.first + right.count; ++j) {
      const Index end = std::min(top + layout_.group(), j + 1);
      // Each left strip fetches its share of the next right one.
      const Index share = layout_.strip_bytes() / (end - top) / sizeof(double);
      const double* next = slab.column(std::min(j + 1, layout_.strips - 1));
      for (Index i = top; i < end; ++i) {
        const Upcoming upcoming = fetches.next();
        if (!layout_.is_wanted(i, j)) continue;
        kernels().add_strip_products({layout_.kind, slab.column(i), slab.column(j), panels,
                                      layout_.width(j), layout_.tile(tiles, i, j).hi, starts,
                                      upcoming, next + (i - top) * share,
                                      share * Index{sizeof(double)}});
      }
    }
  }

  Tally sum_chunk(Range rows, const View& tiles, Room& room) const {
    Tally tally;
    for (Index first = 0; first < rows.count; first += layout_.slab_rows()) {
      workers_.checkpoint();
      const Range slab = part(rows, first, layout_.slab_rows());
      const Index panels = count_steps(slab.count, layout_.panel_rows);
      for (Index panel = 0; panel < panels; ++panel)
        tally += fill(*room.reader, room.slab, slab, panel);
      Fetches fetches(room.reader->upcoming(part(rows, first + slab.count, layout_.slab_rows())),
                      layout_.tiles());
      for (Index top = 0; top < layout_.strips; top += layout_.group()) {
        multiply_group(room.slab, panels, first == 0, tiles, top, {top, layout_.strips - top},
                       fetches);
      }
    }
    return tally;
  }

  void sum_chunks_apart(Index threads) {
    constexpr Index kWaveBytes = 4 << 20;
    const Index each = std::max<Index>(1, kWaveBytes / (threads * layout_.tile_bytes()));
    const Index wave = std::min(chunks_, each * threads);
    std::vector<Matrix> tiles(wave);
    std::vector<Tally> tallies(wave);
    PerSlot<Room> rooms(workers_, wave);
    for (Index first = 0; first < chunks_; first += wave) {
      const Index count = std::min(wave, chunks_ - first);
      workers_.for_each(count, [&](Index i, int slot) {
        if (tiles[i].empty()) tiles[i] = layout_.make_tiles();
        tallies[i] = sum_chunk(chunk(first + i), tiles[i], rooms.get(slot, source_, layout_, true));
      });
      for (Index i = 0; i < count; ++i) sums_.tally += tallies[i];
      add_to_total(tiles.data(), count, first == 0);
    }
  }

  void sum_chunks_together() {
    constexpr Index kRightStrips = 24;
    std::vector<std::pair<Index, Range>> tasks;
    for (Index top = 0; top < layout_.strips; top += layout_.group()) {
      const Index step = std::clamp<Index>(layout_.strips / 4, 1, kRightStrips);
      for (Index j = top; j < layout_.strips; j += step)
        tasks.emplace_back(top, Range{j, std::min(step, layout_.strips - j)});
    }
    const Matrix slab = layout_.make_slab(), tiles = layout_.make_tiles();
    std::vector<Tally> tallies(layout_.slab_panels);
    PerSlot<Room> rooms(workers_, layout_.slab_panels);
    for (Index index = 0; index < chunks_; ++index) {
      Tally tally;
      for (Index first = 0; first < chunk(index).count; first += layout_.slab_rows()) {
        const Range rows = part(chunk(index), first, layout_.slab_rows());
        const Index panels = count_steps(rows.count, layout_.panel_rows);
        workers_.for_each(panels, [&](Index panel, int slot) {
          tallies[panel] =
              fill(*rooms.get(slot, source_, layout_, false).reader, slab, rows, panel);
        });
        for (Index panel = 0; panel < panels; ++panel) tally += tallies[panel];
        workers_.for_each(std::ssize(tasks), [&](Index task, int) {
          Fetches none;
          multiply_group(slab, panels, first == 0, tiles, tasks[task].first, tasks[task].second,
                         none);
        });
      }
      sums_.tally += tally;
      add_to_total(&tiles, 1, index == 0);
    }
  }

  void add_to_total(const Matrix* chunks, Index count, bool starts) const {
    const View total = sums_.products;
    workers_.for_each(layout_.strips, [&](Index task, int) {
      const Index j = layout_.strips - 1 - task, first = j * layout_.side;
      const View columns = total.column_range(first, layout_.width(j));
      if (starts) fill_zero(columns);
      for (Index i = 0; i <= j; ++i) {
        for (Index c = 0; layout_.is_wanted(i, j) && c < count; ++c)
          add_tile(columns, first, i * layout_.side, layout_.tile(chunks[c], i, j));
      }
    });
  }

  // `columns` of the total start at column `first`, and the tile at row `top`.
  void add_tile(const View& columns, Index first, Index top, const View& tile) const {
    const Index leading = source_.leading;
    const Index height = std::clamp<Index>(leading - top, 0, tile.rows);
    if (top < first) return kernels().add(columns.row_range(top, height), tile);
    for (Index c = 0; c < tile.columns; ++c) {
      const View column = tile.column_range(c, 1);
      if (height > 0) kernels().add(columns.block(top, c, std::min(height, c + 1), 1), column);
      if (first + c >= leading)
        kernels().add(columns.block(leading, c, 1, 1), column.row_range(c, 1));
    }
  }

  const StripSource& source_;
  Layout layout_;
  Workers& workers_;
  Index chunks_;
  Sums sums_;
};

}  // namespace

Sums sum_strips(const StripSource& source, Precision precision, Workers& workers) {
  return StripSums(source, precision, workers).run();
}

}  // namespace fast_ols
