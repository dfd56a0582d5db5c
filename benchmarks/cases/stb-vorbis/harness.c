// Decodes a whole Ogg Vorbis stream.
#include <stdint.h>
#include <stdlib.h>
#include "stb_vorbis.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int channels, rate;
  short *samples = NULL;
  if (stb_vorbis_decode_memory(data, (int)size, &channels, &rate, &samples) >= 0) free(samples);
  return 0;
}
