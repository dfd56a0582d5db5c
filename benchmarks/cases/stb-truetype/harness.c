// Opens a TrueType or CFF font and reads the outlines of two glyphs.
#include <stddef.h>
#include <stdint.h>
#define STB_TRUETYPE_IMPLEMENTATION
#include "stb_truetype.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  stbtt_fontinfo font;
  // The library takes no length, so the caller has to supply at least the font's header.
  if (size < 12 || !stbtt_InitFont(&font, data, 0)) return 0;
  for (int letter = 'A'; letter <= 'B'; letter++) {
    stbtt_vertex *outline = NULL;
    if (stbtt_GetCodepointShape(&font, letter, &outline) > 0) stbtt_FreeShape(&font, outline);
  }
  return 0;
}
