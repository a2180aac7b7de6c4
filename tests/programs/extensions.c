#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

typedef int four __attribute__((vector_size(16)));
struct wide { long a, b, c; };
static _Thread_local int calls;
static atomic_int counter;
int old_style();

long sum(int count, ...) {
  va_list arguments;
  va_start(arguments, count);
  long total = va_arg(arguments, struct wide).c;
  while (count--) total += va_arg(arguments, int);
  va_end(arguments);
  return total;
}

int triangle(int n) {
  int rows[n][2];
  for (int i = 0; i < n; i++) rows[i][1] = i + (i ? rows[i - 1][1] : 0);
  return rows[n - 1][1] + sizeof rows;
}

int atomics(volatile int *seen) {
  int expected = 1;
  atomic_fetch_add(&counter, 1);
  atomic_compare_exchange_weak(&counter, &expected, 1);
  atomic_thread_fence(memory_order_acquire);
  return *seen = counter + calls++;
}

int assembly(int x) {
  __asm__ volatile("addl $2, %0 # two  spaces; \"quoted\"" : "+r"(x));
  __asm__ goto("jmp %l0" : : : : out);
  x = 0;
out:
  return x;
}

static void release(int *p) { printf("released %d\n", *p); }

int scoped(int x) {
  __attribute__((cleanup(release))) int held = x;
  if (x > 1) return ({ int doubled = x * 2; doubled + 1; });
  return __builtin_expect(__builtin_popcount(x), 1);
}

int lanes(four a) {
  four b = a + (four){1, 2, 3, 4};
  b[0] = a[1];
  return __builtin_shufflevector(b, a, 3, 2, 1, 4)[0];
}

int old_style(c, x) char c; float x; { return c + x; }

int main(void) {
  int seen;
  static int runs = 1;
  char text[8] = "a  b\xff";
  printf("%ld %d %d\n", sum(2, (struct wide){1, 2, 3}, 4, 5), triangle(4), atomics(&seen));
  printf("%d %d %d\n", assembly(1), scoped(2), lanes((four){5, 6, 7, 8}));
  printf("%d %s %zu %zu %d\n", old_style(1, 2.0), __func__, strlen(text), wcslen(L"wide"), runs++);
  return 0;
}
