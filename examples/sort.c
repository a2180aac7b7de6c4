/* Sorts some words by length, then by spelling, and prints them. */
#include <stdio.h>
#include <string.h>

struct word {
  const char *text;
  size_t length;
};

static int comes_before(const struct word *a, const struct word *b) {
  if (a->length != b->length) return a->length < b->length;
  return strcmp(a->text, b->text) < 0;
}

static void swap(struct word *a, struct word *b) {
  struct word kept = *a;
  *a = *b;
  *b = kept;
}

static int partition(struct word *words, int low, int high) {
  int boundary = low;
  for (int i = low; i < high; i++) {
    if (comes_before(&words[i], &words[high])) swap(&words[i], &words[boundary++]);
  }
  swap(&words[boundary], &words[high]);
  return boundary;
}

void quicksort(struct word *words, int low, int high) {
  while (low < high) {
    int pivot = partition(words, low, high);
    quicksort(words, low, pivot - 1);
    low = pivot + 1;
  }
}

int main(void) {
  static const char *texts[] = {"Transformer", "this", "wrote", "a", "program"};
  enum { COUNT = sizeof texts / sizeof *texts };
  struct word words[COUNT];
  for (int i = 0; i < COUNT; i++) {
    words[i].text = texts[i];
    words[i].length = strlen(texts[i]);
  }
  quicksort(words, 0, COUNT - 1);
  for (int i = 0; i < COUNT; i++) printf("%zu %s\n", words[i].length, words[i].text);
  return 0;
}
