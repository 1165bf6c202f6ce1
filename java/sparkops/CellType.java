package sparkops;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.Locale;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.unsafe.types.UTF8String;

/** The type of a cell, and reading its elements from a row or an array. An element is read only if it is not null. */
final class CellType implements Serializable {
  private static final long serialVersionUID = 1;
  private static final UTF8String TRUE = UTF8String.fromString("true");
  private static final UTF8String FALSE = UTF8String.fromString("false");

  enum Kind { BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, DATE, FLOAT, DOUBLE, DECIMAL, STRING }

  final Kind kind;
  final int rank;
  final boolean isVector;
  /** Whether an element is held as a long: a boolean as 0 or 1, and a date as its day. */
  final boolean isLong;
  final boolean isFloating;
  private final int precision;
  private final int scale;

  CellType(String ddl) {
    isVector = ddl.equals("vector");
    int start = ddl.lastIndexOf('<') + 1;
    rank = isVector ? 1 : start / "array<".length();
    String[] words = isVector ? new String[] {"double"} : ddl.substring(start).split("[(,)>]");
    kind = Kind.valueOf(words[0].toUpperCase(Locale.ROOT));
    precision = kind == Kind.DECIMAL ? Integer.parseInt(words[1]) : 0;
    scale = kind == Kind.DECIMAL ? Integer.parseInt(words[2]) : 0;
    isLong = kind.compareTo(Kind.DATE) <= 0;
    isFloating = kind == Kind.FLOAT || kind == Kind.DOUBLE;
  }

  DataType toSpark() {
    DataType type = elementType();
    for (int axis = 0; axis < rank; axis++) {
      type = DataTypes.createArrayType(type);
    }
    return isVector ? SQLDataTypes.VectorType() : type;
  }

  DataType elementType() {
    switch (kind) {
      case BOOLEAN: return DataTypes.BooleanType;
      case TINYINT: return DataTypes.ByteType;
      case SMALLINT: return DataTypes.ShortType;
      case INT: return DataTypes.IntegerType;
      case BIGINT: return DataTypes.LongType;
      case DATE: return DataTypes.DateType;
      case FLOAT: return DataTypes.FloatType;
      case DOUBLE: return DataTypes.DoubleType;
      case DECIMAL: return DataTypes.createDecimalType(precision, scale);
      default: return DataTypes.StringType;
    }
  }

  long getLong(SpecializedGetters values, int at) {
    if (kind == Kind.BIGINT) {
      return values.getLong(at);
    }
    if (kind == Kind.INT || kind == Kind.DATE) {
      return values.getInt(at);
    }
    if (kind == Kind.BOOLEAN) {
      return values.getBoolean(at) ? 1 : 0;
    }
    return kind == Kind.SMALLINT ? values.getShort(at) : values.getByte(at);
  }

  /** The nearest double to any number. */
  double getDouble(SpecializedGetters values, int at) {
    if (isFloating) {
      return kind == Kind.DOUBLE ? values.getDouble(at) : values.getFloat(at);
    }
    return isLong ? getLong(values, at) : toDouble(getDecimal(values, at));
  }

  BigDecimal getDecimal(SpecializedGetters values, int at) {
    return values.getDecimal(at, precision, scale).toJavaBigDecimal();
  }

  /** Through text, which is correctly rounded on every JDK. */
  static double toDouble(BigDecimal x) {
    return Double.parseDouble(x.toString());
  }

  /** As Cast writes it. */
  UTF8String getText(SpecializedGetters values, int at) {
    if (kind == Kind.STRING) {
      return values.getUTF8String(at);
    }
    return isLong ? text(getLong(values, at)) : isFloating ? text(getDouble(values, at)) : text(getDecimal(values, at));
  }

  UTF8String text(long x) {
    if (kind == Kind.DATE) {
      return UTF8String.fromString(LocalDate.ofEpochDay(x).toString().replace("+", ""));
    }
    return kind == Kind.BOOLEAN ? (x != 0 ? TRUE : FALSE) : NumberText.of(x);
  }

  UTF8String text(double x) {
    return kind == Kind.FLOAT ? NumberText.of((float) x) : NumberText.of(x);
  }

  UTF8String text(BigDecimal x) {
    return UTF8String.fromString(x.setScale(scale).toPlainString());
  }

  /** A number as a message shows it. */
  String shown(SpecializedGetters values, int at) {
    if (isFloating) {
      return shown(getDouble(values, at));
    }
    return isLong ? Long.toString(getLong(values, at)) : getDecimal(values, at).toString();
  }

  static String shown(double x) {
    return Double.isFinite(x) ? NumberText.of(x).toString() : Double.toString(x);
  }
}
