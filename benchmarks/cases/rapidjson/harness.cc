// Parses a JSON document, with numbers at full precision. This version's document.h does not compile with Clang 19.
#include <cstddef>
#include <cstdint>
#include "rapidjson/memorystream.h"
#include "rapidjson/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  rapidjson::MemoryStream text(reinterpret_cast<const char *>(data), size);
  rapidjson::BaseReaderHandler<> handler;
  rapidjson::Reader().Parse<rapidjson::kParseFullPrecisionFlag>(text, handler);
  return 0;
}
