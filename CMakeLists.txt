cmake_minimum_required(VERSION 3.19...4.1)
if(CMAKE_HOST_WIN32 AND NOT CMAKE_CXX_COMPILER)
  include(cmake/zig.cmake)
endif()
project(fast_ols LANGUAGES CXX)

option(FAST_OLS_WERROR "Treat compiler warnings as errors" OFF)
option(FAST_OLS_EMULATE_512 "Add a slow kernel of AVX-512's width that any CPU runs, for tests" OFF)
set(FAST_OLS_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(MSVC OR (WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  message(FATAL_ERROR "On Windows, leave CMAKE_CXX_COMPILER unset. See docs/install.md.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Link-time optimisation could mix code that was built for different instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

# Contracting a*b + c would break the error-free sums. -Wpsabi is about passing vectors between
# files, which the kernels never do.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-psabi)
include_directories(cpp)
if(FAST_OLS_WERROR)
  add_compile_options(-Werror)
  # Newer GCCs say these wrongly, of a std::optional that holds a shared_ptr and of a std::vector.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    add_compile_options(-Wno-maybe-uninitialized -Wno-free-nonheap-object)
  elseif(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    # Loops join conditions with | and & on purpose, so that they have no branches.
    add_compile_options(-Wno-bitwise-instead-of-logical)
  endif()
endif()
if(FAST_OLS_SANITIZE)
  add_compile_options(-fsanitize=${FAST_OLS_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${FAST_OLS_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/core/*.cpp)
add_library(core OBJECT ${core_sources} cpp/kernels/dispatch.cpp)
target_link_libraries(core PRIVATE Eigen3::Eigen PUBLIC Threads::Threads)
target_compile_definitions(core PRIVATE EIGEN_MPL2_ONLY)
# Reading these takes two fifths of the time of a typical file. They would defeat a compiler cache.
if(SKBUILD AND NOT WIN32 AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(core PRIVATE <algorithm> <atomic> <chrono> <cmath> <functional> <map>
    <memory> <mutex> <numeric> <optional> <span> <stdexcept> <thread> <vector>)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_link_libraries(_core PRIVATE core)
# Each file would spend most of its time on compiling the same parts of pybind11. So the private
# names of the binding files must not clash.
if(SKBUILD AND NOT WIN32 AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
# Optimising pybind11 further takes long and gains nothing. A few loops check every row's code.
if(FAST_OLS_SANITIZE)
  target_compile_options(_core PRIVATE -O0)
else()
  target_compile_options(_core PRIVATE -O1 -ftree-vectorize)
endif()
install(TARGETS _core DESTINATION fast_ols)

# One build of the kernel source: float64 lanes, vector registers, and compiler flags.
function(add_kernels name lanes registers)
  add_library(kernels_${name} OBJECT cpp/kernels/instance.cpp)
  target_compile_definitions(kernels_${name} PRIVATE FAST_OLS_TABLE=kernels_${name}
    FAST_OLS_NAME="${name}" FAST_OLS_LANES=${lanes} FAST_OLS_REGISTERS=${registers})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${name})
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" FAST_OLS_X86)
check_cxx_symbol_exists(__aarch64__ "" FAST_OLS_ARM)
if(FAST_OLS_X86)
  add_kernels(sse2 2 16)
  add_kernels(avx2 4 16 -mavx2 -mfma)
  add_kernels(avx512 8 32 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma -mprefer-vector-width=512)
elseif(FAST_OLS_ARM)
  add_kernels(neon 2 32)
else()
  add_kernels(generic 2 16)
endif()
if(FAST_OLS_EMULATE_512)
  add_kernels(emulated512 8 32 -O1)
  target_compile_definitions(core PRIVATE FAST_OLS_EMULATE_512)
endif()
