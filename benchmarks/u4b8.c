// The sequence of aphrodite/u4b8_to_f16 and its check, as a plain loop. Prints the number of mismatches.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Float16 decode_half(uint16_t bits) {
  _Float16 value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

int main(int argc, char **argv) {
  uint64_t count = strtoull(argv[1], 0, 0), mismatch_count = 0;
  for (uint64_t n = 0; n < count; n++) {
    uint32_t word = n;
    for (int k = 0; k < 4; k++) {
      uint32_t byte = word >> 8 * k & 0xff;
      uint32_t pair = ((byte | byte << 16) & 0xfff0ff0f) ^ 0x64006400;
      _Float16 low = (float)decode_half(0x3c00) * (float)decode_half(pair) + (float)decode_half(0xe408);
      _Float16 high = (float)decode_half(0x2c00) * (float)decode_half(pair >> 16) + (float)decode_half(0xd480);
      mismatch_count += ((float)low != (int)(byte & 15) - 8) + ((float)high != (int)(byte >> 4) - 8);
    }
  }
  printf("%llu\n", (unsigned long long)mismatch_count);
}
