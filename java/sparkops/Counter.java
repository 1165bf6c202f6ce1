package sparkops;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** Counts one column's elements by the codes that {@code stats/bins.py} gives them, with null and NaN last. */
final class Counter {
  private static final int UNSEEN = 1;
  final int codes;
  private final int column;
  private final CellType type;
  /** The column whose values are kept where the code is unseen, or -1. */
  private final int newFrom;
  private final CellType newType;
  private final NewValues newValues;
  private final int firstLabelId;
  /** Null where the column holds a vocabulary's ids already. */
  private final Ids kernel;

  Counter(CellType[] types, NewValues newValues, Reader own) {
    this.newValues = newValues;
    codes = own.integer();
    column = own.integer();
    type = types[column];
    newFrom = own.integer();
    newType = newFrom < 0 ? null : types[newFrom];
    firstLabelId = own.integer();
    String name = own.text();
    kernel = name.isEmpty() ? null : (Ids) Kernel.of(new Parameters(name, "", null));
  }

  void count(InternalRow row, long[] counts, Object[] sample) {
    if (type.isVector && !row.isNullAt(column)) {
      Vector vector = new Vector(row, column);
      counts[kernel.intOf(0.0)] += vector.size - vector.stored;
      countEach(vector.values, null, 0, counts, sample);
    } else {
      count(row, column, newFrom < 0 ? null : row, newFrom, type.rank, counts, sample);
    }
  }

  private void count(SpecializedGetters cells, int at, SpecializedGetters sources, int sourceAt, int rank,
      long[] counts, Object[] sample) {
    if (cells.isNullAt(at)) {
      counts[codes]++;
    } else if (rank > 0) {
      countEach(cells.getArray(at), sources == null ? null : sources.getArray(sourceAt), rank - 1, counts, sample);
    } else {
      int code = code(cells, at);
      counts[code]++;
      if (code == UNSEEN && sources != null) {
        newValues.add(sample, newType.getText(sources, sourceAt));
      }
    }
  }

  private void countEach(ArrayData cells, ArrayData sources, int rank, long[] counts, Object[] sample) {
    for (int at = 0; at < cells.numElements(); at++) {
      count(cells, at, sources, at, rank, counts, sample);
    }
  }

  private int code(SpecializedGetters cells, int at) {
    if (kernel == null) {
      int id = cells.getInt(at);
      return Math.min(Math.max(id - firstLabelId + 2, Math.min(id, UNSEEN)), codes - 1);
    }
    if (type.isLong) {
      return kernel.intOf(type.getLong(cells, at));
    }
    if (type.isFloating) {
      double x = type.getDouble(cells, at);
      return Double.isNaN(x) ? codes : kernel.intOf(x);
    }
    boolean isText = type.kind == CellType.Kind.STRING;
    return isText ? kernel.intOf(cells.getUTF8String(at)) : kernel.intOf(type.getDecimal(cells, at));
  }
}
