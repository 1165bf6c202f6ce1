package sparkops;

import java.math.BigDecimal;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** The score of one slice at a time. Extremes are exact in every type, and averages are summed left to right. */
final class Score {
  enum Criteria { MAXIMUM_MINIMUM, MAXIMUM_AVERAGE, MAXIMUM_MAXIMUM }

  private final CellType type;
  private final boolean isAverage;
  /** -1 for a minimum. */
  private final int direction;
  private long count;
  private double real;
  private long integer;
  private BigDecimal decimal;

  Score(CellType type, Criteria criteria) {
    this.type = type;
    isAverage = criteria == Criteria.MAXIMUM_AVERAGE;
    direction = criteria == Criteria.MAXIMUM_MINIMUM ? -1 : 1;
  }

  /** Whether the slice has a score. */
  boolean measure(ArrayData slices, int at) {
    count = 0;
    real = isAverage ? 0 : direction * Double.NEGATIVE_INFINITY;
    add(slices, at, at + 1, type.rank);
    real = isAverage ? real / count : real;
    return count > 0 && !Double.isNaN(real);
  }

  boolean beats(Score other) {
    if (isAverage || type.isFloating) {
      return real > other.real;
    }
    return type.isLong ? integer > other.integer : decimal.compareTo(other.decimal) > 0;
  }

  private void add(ArrayData tensor, int start, int end, int rank) {
    if (rank == 1 && type.isFloating) {
      addFloats(tensor, start, end);
      return;
    }
    for (int at = start; at < end; at++) {
      if (tensor.isNullAt(at)) {
        continue;
      }
      if (rank > 1) {
        ArrayData slice = tensor.getArray(at);
        add(slice, 0, slice.numElements(), rank - 1);
      } else {
        addExact(tensor, at);
      }
    }
  }

  private void addFloats(ArrayData values, int start, int end) {
    boolean isFloat = type.kind == CellType.Kind.FLOAT;
    double score = real;
    int added = 0;
    for (int at = start; at < end; at++) {
      double x = values.isNullAt(at) ? Double.NaN : isFloat ? values.getFloat(at) : values.getDouble(at);
      if (!Double.isNaN(x)) {
        score = isAverage ? score + x : direction > 0 ? Math.max(score, x) : Math.min(score, x);
        added++;
      }
    }
    real = score;
    count += added;
  }

  private void addExact(ArrayData values, int at) {
    if (isAverage) {
      real += type.getDouble(values, at);
    } else if (type.isLong) {
      long x = type.getLong(values, at);
      integer = count == 0 || Long.compare(x, integer) * direction > 0 ? x : integer;
    } else {
      BigDecimal x = type.getDecimal(values, at);
      decimal = count == 0 || x.compareTo(decimal) * direction > 0 ? x : decimal;
    }
    count++;
  }
}
