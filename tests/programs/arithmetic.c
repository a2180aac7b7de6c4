#include <stdint.h>
#include <stdio.h>

long widen(signed char a, unsigned short b, unsigned c) { return a * b - (long)c / 3 % 7; }
uint64_t rotate(uint64_t x, int by) { return x << by | x >> (64 - by); }
double mix(float x, int n) { return x * 2 + -n / 0.3 - 1e300 / 1e299 - -0.0; }
long double precise(long double x) { return x / 3.0L + 1; }
_Bool either(_Bool a, int *p) { return !a || (p && *p > 0); }
__int128 square(__int128 x) { return x * x + ((__int128)1 << 100); }
int clamp(int x) { return x < 0 ? 0 : x > 9 ? 9 : x ?: 5; }
double real_part(double _Complex a, double _Complex b) { return __real__(a * b + a); }

int main(void) {
  int one = 1;
  unsigned char wraps = 250;
  wraps += 10;
  printf("%ld %llx %.3f %.3Lf\n", widen(-3, 4, 100), (unsigned long long)rotate(1, 63), mix(1.5f, 2), precise(1));
  printf("%d %d %d %d %d\n", either(1, &one), (int)(square(3) & 255), clamp(12), clamp(0), wraps);
  printf("%.1f\n", real_part(2, 3));
  return 0;
}
