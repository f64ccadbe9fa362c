# Chooses the compiler on Windows: the Clang inside the `ziglang` package, a build requirement there.
# MSVC has no vector extensions, and MinGW's GCC does not align the stack for AVX.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "import sysconfig, ziglang; print(ziglang.__path__[0], sysconfig.get_platform(), sep=';', end='')"
  OUTPUT_VARIABLE found RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "fast_ols needs the ziglang package on Windows. See docs/install.md.")
endif()
list(GET found 0 folder)
list(GET found 1 platform)
if(NOT platform STREQUAL "win-amd64")
  message(FATAL_ERROR "On Windows fast_ols needs an x86-64 Python, and this one is ${platform}.")
endif()
file(TO_CMAKE_PATH "${folder}/zig.exe" zig)

# Without a target, zig would build every file for this machine's own CPU.
set(CMAKE_CXX_COMPILER "${zig}" c++ -target x86_64-windows-gnu)
# CMake insists on a resource compiler, but there is nothing for it to compile.
set(CMAKE_RC_COMPILER "${zig}")
# zig writes debug information unless it is told not to.
set(CMAKE_CXX_FLAGS_INIT -g0)
