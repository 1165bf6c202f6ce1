package sparkops;

import java.math.BigDecimal;
import java.util.Arrays;
import java.util.function.IntPredicate;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** The number of cuts at or below each element, by the cells that {@code ops/arrays/grid.py} describes. */
final class Bucketize extends Ids {
  private static final long EXACT = 1L << 53;
  private final int nullId;
  private final int nanId;
  private final String holdsNaN;
  private final long[] longCuts;
  private final BigDecimal[] decimalCuts;
  private final int count;
  /** With an infinity after the last. */
  private final double[] cuts;
  private final double offset;
  private final int shift;
  private final long firstCell;
  /** For each cell, the number of cuts in earlier cells, or as many of them as a char can count. */
  private final char[] earlier;

  Bucketize(Parameters parameters, Reader own) {
    super(parameters, own);
    nullId = own.integer();
    nanId = own.integer();
    holdsNaN = own.text();
    decimalCuts = Arrays.stream(own.text().split(" ")).filter(each -> !each.isEmpty())
        .map(BigDecimal::new).toArray(BigDecimal[]::new);
    longCuts = own.bigints();
    double[] given = source.isFloating ? own.reals() : Arrays.stream(longCuts).asDoubleStream().toArray();
    count = given.length;
    cuts = Arrays.copyOf(given, count + 1);
    cuts[count] = Double.POSITIVE_INFINITY;
    offset = own.real();
    shift = own.integer();
    firstCell = own.bigint();
    earlier = new char[own.integer()];
    for (int at = 0, filled = 0; at <= count; at++) {
      int end = at < count ? cell(cuts[at]) + 1 : earlier.length;
      Arrays.fill(earlier, filled, end, (char) Math.min(at, Character.MAX_VALUE));
      filled = end;
    }
  }

  private int cell(double x) {
    return (int) between((Double.doubleToRawLongBits(x + offset) >> shift) - firstCell, earlier.length - 1);
  }

  /** From 0 to {@code most}, by arithmetic, since a branch would mispredict. */
  private static long between(long x, long most) {
    long over = (x & ~(x >> 63)) - most;
    return most + (over & (over >> 63));
  }

  @Override
  int intOf(double x) {
    if (!(x < Double.POSITIVE_INFINITY)) {
      return ofNaNOrInfinity(x);
    }
    int found = earlier[cell(x)];
    // The sign of the difference, for the same reason. Adding zero turns -0.0 into 0.0.
    found += (int) (~Double.doubleToRawLongBits(x + 0.0 - cuts[found]) >>> 63);
    return x < cuts[found] ? found : searched(x, found);
  }

  private int ofNaNOrInfinity(double x) {
    if (Double.isNaN(x) && !holdsNaN.isEmpty()) {
      throw refusal(holdsNaN, "");
    }
    return Double.isNaN(x) ? nanId : count;
  }

  private int searched(double x, int passed) {
    return x < cuts[passed + 1] ? passed + 1 : search(passed, count, at -> x >= cuts[at]);
  }

  @Override
  int intOf(long x) {
    return -EXACT < x && x < EXACT ? intOf((double) x) : search(0, count, at -> x >= longCuts[at]);
  }

  @Override
  int intOf(BigDecimal x) {
    return search(0, decimalCuts.length, at -> x.compareTo(decimalCuts[at]) >= 0);
  }

  private static int search(int low, int high, IntPredicate isReached) {
    while (low < high) {
      int middle = (low + high) >>> 1;
      if (isReached.test(middle)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  @Override
  void ofNull(Output out) {
    add(nullId, out);
  }

  /** A loop of its own, which the JIT compiles for this op alone. */
  @Override
  Object onValues(ArrayData values) {
    if (!source.isFloating) {
      return super.onValues(values);
    }
    int length = values.numElements();
    boolean isFloat = source.kind == CellType.Kind.FLOAT;
    int[] ids = new int[length];
    int signs = 0;
    for (int at = 0; at < length; at++) {
      ids[at] = values.isNullAt(at) ? nullId : intOf(isFloat ? values.getFloat(at) : values.getDouble(at));
      signs |= ids[at];
    }
    UnsafeArrayData result = UnsafeArrayData.fromPrimitiveArray(ids);
    for (int at = 0; signs < 0 && at < length; at++) {
      if (ids[at] == NULL) {
        result.setInt(at, 0);
        result.setNullAt(at);
      }
    }
    return result;
  }
}
