// Stands in for zig.exe under Wine, by running the Linux program RELAY with the same arguments.
#include <windows.h>

int main(int, char** arguments) {
  typedef int(WINAPI * Spawn)(char** arguments, int wait);
  const Spawn spawn = (Spawn)GetProcAddress(GetModuleHandleA("ntdll"), "__wine_unix_spawnvp");
  arguments[0] = RELAY;
  return spawn(arguments, TRUE);
}
