package sparkops;

import java.math.BigDecimal;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.types.Decimal;
import sparkops.CellType.Kind;

/** A flat array that is filled in order, or one scalar. Numbers in an array are never boxed. */
final class Output {
  /** In bytes, by kind. */
  private static final int[] WIDTHS = {1, 1, 2, 4, 8, 4, 4, 8};
  private final Kind kind;
  private final UnsafeArrayData numbers;
  private final Object[] objects;
  private Object scalar;
  private int at;

  private Output(Kind kind, UnsafeArrayData numbers, Object[] objects) {
    this.kind = kind;
    this.numbers = numbers;
    this.objects = objects;
  }

  static Output scalar(CellType type) {
    return new Output(type.kind, null, null);
  }

  static Output array(CellType type, int length) {
    return type.isLong || type.isFloating
        ? new Output(type.kind, UnsafeArrayData.createFreshArray(length, WIDTHS[type.kind.ordinal()]), null)
        : new Output(type.kind, null, new Object[length]);
  }

  Object value() {
    return numbers != null ? numbers : objects != null ? new GenericArrayData(objects) : scalar;
  }

  void addNull() {
    if (numbers != null) {
      numbers.setNullAt(at);
    }
    at++;
  }

  void addLong(long x) {
    if (numbers == null) {
      scalar = boxed(x);
    } else if (kind == Kind.INT || kind == Kind.DATE) {
      numbers.setInt(at++, (int) x);
    } else if (kind == Kind.BIGINT) {
      numbers.setLong(at++, x);
    } else if (kind == Kind.SMALLINT) {
      numbers.setShort(at++, (short) x);
    } else {
      numbers.setByte(at++, (byte) x);
    }
  }

  void addDouble(double x) {
    if (numbers == null) {
      scalar = kind == Kind.FLOAT ? (Object) (float) x : (Object) x;
    } else if (kind == Kind.FLOAT) {
      numbers.setFloat(at++, (float) x);
    } else {
      numbers.setDouble(at++, x);
    }
  }

  void addDecimal(BigDecimal x) {
    addObject(Decimal.apply(x, Math.max(x.precision(), x.scale()), x.scale()));
  }

  void addObject(Object x) {
    if (objects == null) {
      scalar = x;
    } else {
      objects[at++] = x;
    }
  }

  private Object boxed(long x) {
    if (kind == Kind.INT || kind == Kind.DATE) {
      return (int) x;
    }
    if (kind == Kind.BIGINT) {
      return x;
    }
    return kind == Kind.BOOLEAN ? (Object) (x != 0) : kind == Kind.SMALLINT ? (Object) (short) x : (Object) (byte) x;
  }
}
