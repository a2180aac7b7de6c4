// What lowered methods over numbers and arrays call. An exception is the address of its class.
extern "C" void *calloc(unsigned long, unsigned long);
extern "C" void *__cxa_begin_catch(void *);
extern "C" void __cxa_end_catch();
extern char arithmetic asm("class java.lang.ArithmeticException");
extern char outOfBounds asm("class java.lang.ArrayIndexOutOfBoundsException");

void *newArray(void *, int) asm("java.newarray");
void *newReferences(int, void *) asm("java.anewarray");
void *newGrid(void *, int, int) asm("java.multianewarray.2");
void raise(char *) asm("java.athrow");
void *caught(void *) asm("java.catch");
bool isInstance(void *, void *) asm("java.instanceof");
void checkIndex(int *, int) asm("java.check_index");
void checkDivisor(int) asm("java.check_divisor.i32");

void *newArray(void *, int length) {
  int *elements = static_cast<int *>(calloc(length + 1, 8)) + 2;
  elements[-1] = length;
  return elements;
}

void *newReferences(int length, void *type) { return newArray(type, length); }

void *newGrid(void *type, int rows, int columns) {
  void **grid = static_cast<void **>(newArray(type, rows));
  for (int row = 0; row < rows; row++) grid[row] = newArray(type, columns);
  return grid;
}

void raise(char *exception) { throw exception; }

void *caught(void *unwinding) {
  void *exception = *static_cast<void **>(__cxa_begin_catch(unwinding));
  __cxa_end_catch();
  return exception;
}

bool isInstance(void *object, void *type) { return object == type; }

void checkIndex(int *array, int index) {
  if (index < 0 || index >= array[-1]) raise(&outOfBounds);
}

void checkDivisor(int divisor) {
  if (!divisor) raise(&arithmetic);
}
