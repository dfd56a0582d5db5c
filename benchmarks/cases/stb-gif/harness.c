// Decodes every frame of an animated GIF.
#include <stdint.h>
#include <stdlib.h>
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_GIF
#include "stb_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int width, height, frames, channels, *delays = NULL;
  stbi_uc *pixels = stbi_load_gif_from_memory(data, (int)size, &delays, &width, &height, &frames, &channels, 4);
  if (pixels) {
    stbi_image_free(pixels);
    free(delays);
  }
  return 0;
}
