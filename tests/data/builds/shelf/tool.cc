// A main() over the library, with a template, an exception and a static constructor.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

#include "shelf.h"

static const std::string greeting = std::string("the shelf ") + "says";

template <typename Byte>
static std::vector<Byte> read_all(const char *path) {
  std::FILE *file = std::fopen(path, "rb");
  if (!file) throw std::runtime_error("no such file");
  std::vector<Byte> bytes(64);
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file));
  std::fclose(file);
  if (bytes.empty()) throw std::runtime_error("empty");
  return bytes;
}

int main(int argc, char **argv) {
  try {
    auto bytes = read_all<uint8_t>(argv[argc - 1]);
    std::printf("%s %d\n", greeting.c_str(), shelf_run(bytes.data(), bytes.size()));
  } catch (const std::exception &error) {
    std::puts(error.what());
    return 1;
  }
  return 0;
}
