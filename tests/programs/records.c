#include <stdio.h>

typedef struct { int a; long b; } pair;
typedef struct { float x, y, z; } point;
typedef struct { long cells[5]; } big;
struct flags { unsigned low : 3, middle : 9; int sign : 4; union { char bytes[4]; int whole; }; };
struct __attribute__((packed)) wire { char tag; int value; };
struct node { long key; struct node *next; };
struct { int rows[2][3]; struct node head; } shared;

pair swap(pair p) { return (pair){.b = p.a, .a = p.b}; }
point scale(point p, float by) { p.x *= by; p.z *= by; return p; }
big fill(big from, long with) { big to = from; to.cells[4] = with; return to; }
int unpack(const struct wire *w) { return w->value + w->tag; }
int has(struct node *n, int key) { while (n && n->key != key) n = n->next; return n != 0; }

int bits(struct flags *f) {
  f->low = 5;
  f->middle += 300;
  f->sign = -f->low;
  f->whole = 0x41;
  return f->middle++ + f->sign + f->bytes[0];
}

int main(void) {
  struct flags f = {0};
  struct wire w = {1, 41};
  big b = {{1, 2, 3}};
  shared.rows[1][2] = 7;
  shared.head.key = shared.rows[1][2];
  printf("%d %.1f %ld\n", swap((pair){1, 2}).a, scale((point){1, 2, 3}, 2).z, fill(b, 9).cells[4]);
  printf("%d %d %d\n", unpack(&w), bits(&f), has(&shared.head, 7));
  return 0;
}
