// What the CPU is like, beyond the instructions that it runs.
#pragma once

namespace fast_ols {

// Whether vector additions have pipes of their own beside the multiply-adds, as on AMD's Zen.
bool has_separate_adders();

// Overrides that answer, so that tests reach either kernel. Not to be called while a fit runs.
void assume_separate_adders(bool separate);

}  // namespace fast_ols
