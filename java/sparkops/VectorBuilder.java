package sparkops;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;

/** An ML Vector that is made part by part. */
final class VectorBuilder {
  private final boolean isSparse;
  private int[] indices;
  private double[] values;
  private int stored;
  /** Of the parts so far. */
  long size;

  VectorBuilder(boolean isSparse, int expectedEntries) {
    this.isSparse = isSparse;
    indices = new int[expectedEntries];
    values = new double[expectedEntries];
  }

  /** An entry of the next part, by its index within that. */
  void put(int index, double value) {
    if (value == 0 && isSparse) {
      return;
    }
    if (stored == values.length) {
      indices = Arrays.copyOf(indices, 2 * stored + 8);
      values = Arrays.copyOf(values, 2 * stored + 8);
    }
    indices[stored] = (int) size + index;
    values[stored++] = value;
  }

  void append(double value) {
    put(0, value);
    size++;
  }

  InternalRow build() {
    if (stored < values.length) {
      indices = Arrays.copyOf(indices, stored);
      values = Arrays.copyOf(values, stored);
    }
    Object entries = UnsafeArrayData.fromPrimitiveArray(values);
    return new GenericInternalRow(isSparse
        ? new Object[] {(byte) 0, (int) size, UnsafeArrayData.fromPrimitiveArray(indices), entries}
        : new Object[] {(byte) 1, null, null, entries});
  }
}
