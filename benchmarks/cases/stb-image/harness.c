// Decodes an image of any format to three channels.
#include <stddef.h>
#include <stdint.h>
#define STB_IMAGE_IMPLEMENTATION
#include "stb_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int width, height, channels;
  stbi_image_free(stbi_load_from_memory(data, (int)size, &width, &height, &channels, 3));
  return 0;
}
