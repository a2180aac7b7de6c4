// Reads lines of Class.method and its arguments, and prints what the JVM returns for each.
// A float or a double is written as the bits of a double.
import java.lang.reflect.Method;
import java.util.*;

public class Oracle {
  static Object argument(Class<?> type, long bits) {
    if (type == boolean.class) return bits != 0;
    if (type == byte.class) return (byte) bits;
    if (type == char.class) return (char) bits;
    if (type == short.class) return (short) bits;
    if (type == int.class) return (int) bits;
    if (type == float.class) return (float) Double.longBitsToDouble(bits);
    if (type == double.class) return Double.longBitsToDouble(bits);
    return bits;
  }

  static long bits(Object result) {
    if (result instanceof Boolean) return (Boolean) result ? 1 : 0;
    if (result instanceof Character) return (Character) result;
    if (result instanceof Float || result instanceof Double)
      return Double.doubleToLongBits(((Number) result).doubleValue());
    return ((Number) result).longValue();
  }

  public static void main(String[] classes) throws Exception {
    Map<String, Method> methods = new HashMap<>();
    for (String name : classes)
      for (Method method : Class.forName(name).getDeclaredMethods())
        methods.put(name + "." + method.getName(), method);
    StringBuilder out = new StringBuilder();
    for (String line : new String(System.in.readAllBytes()).split("\n")) {
      String[] words = line.split(" ");
      Method method = methods.get(words[0]);
      Object[] arguments = new Object[words.length - 1];
      for (int i = 0; i < arguments.length; i++)
        arguments[i] = argument(method.getParameterTypes()[i], Long.parseLong(words[i + 1]));
      out.append(bits(method.invoke(null, arguments))).append('\n');
    }
    System.out.print(out);
  }
}
