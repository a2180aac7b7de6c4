// Each public method is run by the JVM and as lowered IR. test_java.py adds one for each operator.
public class Numbers {
  public static int constants(int k) {
    long[] wide = {0L, 1L, -1L, 100, -30000, Long.MIN_VALUE, 123456789012L};
    double[] reals = {0.0, 1.0, -0.0, 0.1, 1e-320, Double.NaN, 0f, 1f, 2f, 0.1f, 1e-45f};
    int[] small = {-1, 0, 1, 2, 3, 4, 5, -128, 32767, Integer.MIN_VALUE};
    k &= 1023;
    return (int) (wide[k % wide.length] >> k) ^ (int) (reals[k % 11] * 1e5) ^ small[k % 10];
  }

  public static float floats(float x) { return x * 2f + 1f - 0f + 0.1f + 1e-45f; }
  public static int byConstants(int a) { return a / -1 + a % -1 + a / 7 + (a << 33) + (a >>> -1); }
  public static long longByConstants(long a) { return a / -1 + a % 10 + (a << 65) + (a >> 40); }
  public static boolean logic(boolean p, boolean q, int n) { return p && n > 0 || !q ^ p; }
  public static int signs(int n) { return (n < 0 ? 1 : 0) + (n <= 0 ? 2 : 0) + (n >= 0 ? 4 : 0); }

  public static int dense(int n) {
    int r = 0;
    switch (n) {
      case -1: r += 5;
      case 0: case 1: r += 7; break;
      case 2: return 9;
      case 4: r = 3;
      default: r--;
    }
    return r;
  }

  public static long sparse(int n, long x) {
    switch (n) {
      case Integer.MIN_VALUE: return x;
      case -1: case 64: return -x;
      case Integer.MAX_VALUE: x++;
    }
    return x * 3;
  }

  public static long narrowArrays(int a, int b) {
    byte[] bytes = {(byte) a, (byte) b};
    char[] chars = {(char) a, (char) b};
    short[] shorts = {(short) a, (short) b};
    boolean[] flags = {a < b, a == b};
    int i = a & 1;
    bytes[i] += b;
    chars[i] >>>= 1;
    shorts[1 - i]--;
    flags[i] ^= true;
    long hash = 0;
    for (int j = 0; j < 2; j++)
      hash = hash * 1000003 + bytes[j] + 31L * chars[j] + 977L * shorts[j] + (flags[j] ? 1 : 0);
    return hash;
  }

  public static double stackShapes(int a, long b, double c) {
    int[] ints = new int[2];
    long[] longs = new long[2];
    float[] floats = new float[2];
    double[] doubles = new double[2];
    long copy;
    ints[0] = ints[1] = a;
    longs[a & 1] = copy = longs[0] = b;
    floats[1] = doubles.length + (float) (doubles[a & 1] += c);
    gcd(a, 3);
    factorial(a & 7);
    return ints[0]++ + ints[0] + (a > 0 ? copy : longs[1]--) + (c > b ? floats[1] : doubles[0]);
  }

  public static int sorted(int seed, byte size) {
    int[] a = new int[size & 31];
    for (int i = 0; i < a.length; i++) a[i] = seed = seed * 1103515245 + 12345;
    outer:
    for (int i = 1; i < a.length; i++)
      for (int j = i; ; j--) {
        if (j == 0 || a[j - 1] <= a[j]) continue outer;
        int kept = a[j];
        a[j] = a[j - 1];
        a[j - 1] = kept;
      }
    int hash = 0;
    for (int one : a) hash = hash * 31 + one;
    return hash;
  }

  public static long grid(int n, long x) {
    long[][] rows = new long[(n & 3) + 1][5];
    long[][] ragged = new long[2][];
    for (int i = 0; i < rows.length; i++)
      for (int j = 0; j < rows[i].length; j += 2) rows[i][j] = x += 1000 * i + j;
    ragged[n & 1] = rows[0];
    long[] chosen = n > 0 ? ragged[0] : null;
    if (chosen != null && chosen == rows[0]) return chosen[2];
    return ragged[1] == null || ragged[0] != ragged[1] ? rows[n & 3][4] : -1;
  }

  public static int gcd(int a, int b) {
    while (b != 0) {
      int rest = a % b;
      a = b;
      b = rest;
    }
    return a;
  }

  static long factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
  static byte mix(byte a, char b, short c, boolean d) { return (byte) (d ? a + b / 3 : c >> 9); }
  public static long calls(int n) { return factorial(n & 31) + mix((byte) n, (char) n, (short) n, n > 9); }

  public static int caught(int a, int b) {
    int[] table = {3, 4};
    int steps = 0;
    try {
      try {
        steps += 1000;
        steps += table[a / b];
      } catch (ArithmeticException zero) {
        steps += 20;
      } finally {
        steps *= 3;
      }
    } catch (ArrayIndexOutOfBoundsException outside) {
      return -steps;
    }
    return steps;
  }
}
