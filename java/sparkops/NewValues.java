package sparkops;

import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Keeps the sample that {@code stats/new_values.py} describes: the values with the least hashes.
 *
 * <p>A sample is a table with linear probing, since a map's boxed entries miss the cache. It has a hash and a count for
 * each slot, and a text for each, in two arrays that are null until a value comes.
 */
final class NewValues {
  /** Before its slots, a table has how many are filled, and the greatest hash that may still be among the least. */
  private static final int FILLED = 0;
  private static final int GREATEST = 1;
  private final int mostKept;
  private final int mostLetters;
  private final int slots;

  NewValues(Reader own) {
    mostKept = own.integer();
    mostLetters = own.integer();
    slots = 2 * Integer.highestOneBit(2 * mostKept);
  }

  static Object[] none() {
    return new Object[2];
  }

  private static int hashAt(int slot) {
    return 2 * slot + 2;
  }

  private static int countAt(int slot) {
    return 2 * slot + 3;
  }

  void add(Object[] sample, UTF8String text) {
    int slot = count(sample, HashBucket.hash(text), 1);
    if (slot >= 0) {
      ((String[]) sample[1])[slot] = text.substring(0, mostLetters).toString();
    }
  }

  void merge(Object[] sample, Object[] other) {
    long[] table = (long[]) other[0];
    least(other).forEach(from -> {
      int slot = count(sample, table[hashAt(from)], table[countAt(from)]);
      if (slot >= 0) {
        ((String[]) sample[1])[slot] = ((String[]) other[1])[from];
      }
    });
  }

  /** The slot that now needs its text, or -1. */
  private int count(Object[] sample, long hash, long times) {
    if (sample[0] == null || ((long[]) sample[0])[FILLED] > slots * 3 / 4) {
      keepLeast(sample);
    }
    long[] table = (long[]) sample[0];
    if (Long.compareUnsigned(hash, table[GREATEST]) > 0) {
      return -1;
    }
    int slot = (int) hash & (slots - 1);
    while (table[countAt(slot)] != 0 && table[hashAt(slot)] != hash) {
      slot = (slot + 1) & (slots - 1);
    }
    table[countAt(slot)] += times;
    if (table[countAt(slot)] != times) {
      return -1;
    }
    table[hashAt(slot)] = hash;
    table[FILLED]++;
    return slot;
  }

  private void keepLeast(Object[] sample) {
    Object[] old = sample.clone();
    long[] table = new long[hashAt(slots)];
    table[GREATEST] = old[0] == null ? -1 : ((long[]) old[0])[hashAt(least(old).toArray()[mostKept - 1])];
    sample[0] = table;
    sample[1] = new String[slots];
    merge(sample, old);
  }

  /** The slots of the least hashes, in order. */
  private IntStream least(Object[] sample) {
    long[] table = (long[]) sample[0];
    return IntStream.range(0, table == null ? 0 : slots).filter(slot -> table[countAt(slot)] != 0).boxed()
        .sorted((a, b) -> Long.compareUnsigned(table[hashAt(a)], table[hashAt(b)]))
        .limit(mostKept).mapToInt(slot -> slot);
  }

  ArrayData toArray(Object[] sample) {
    long[] table = (long[]) sample[0];
    String[] texts = (String[]) sample[1];
    return new GenericArrayData(least(sample).mapToObj(slot -> new GenericInternalRow(
        new Object[] {table[hashAt(slot)], UTF8String.fromString(texts[slot]), table[countAt(slot)]})).toArray());
  }
}
