int half(int x) { return x / 2; }
int sign(long x) { if (x < 0) return -1; return x > 0; }
void fill(char *p, int n) { while (n--) *p++ = 7; }
