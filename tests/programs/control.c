#include <stdio.h>

int classify(int x, int y) {
  switch (x) {
    case 1:
    case 2: y++;
    default:
      switch (y) {
        case 0: return -1;
        case 5 ... 7: y *= 2; break;
      }
      break;
    case 100 ... 1000: return 1000;
  }
  return y;
}

int loops(int n) {
  int total = 0;
  for (int i = 0; i < n; i++) {
    if (i % 3 == 0) continue;
    do total += i; while (0);
    while (1) {
      if (++total % 4) continue;
      break;
    }
    if (total > 50) goto done;
  }
  do n -= 2; while (n > 0);
done:
  return total + n;
}

void duff(char *to, const char *from, int count) {
  int rounds = (count + 1) / 2;
  switch (count % 2) {
    case 0: do { *to++ = *from++;
    case 1:      *to++ = *from++; } while (--rounds > 0);
  }
}

void early(int *p) {
  if (!p) return;
  if (*p) *p = 0;
}

int interpret(const unsigned char *code) {
  static void *const table[] = {&&stop, &&add, &&twice};
  int value = 0;
  goto *table[*code++];
add:
  value += 1;
  goto *table[*code++];
twice:
  value *= 2;
  goto *table[*code++];
stop:
  return value;
}

int main(void) {
  char copy[6] = "";
  int flag = 3;
  duff(copy, "hello", 5);
  early(&flag);
  if (0) puts("never");
  printf("%d %d %d %s %d\n", classify(1, 5), classify(200, 0), loops(20), copy, flag);
  printf("%d\n", interpret((const unsigned char[]){1, 2, 1, 2, 0}));
  return 0;
}
