package sparkops;

import org.apache.spark.unsafe.types.UTF8String;

/** Reads decimal notation, correctly rounded. Java's own parser also takes "1d" and "0x1p3", and is slow. */
final class NumberParser {
  /** All that a double holds exactly. */
  private static final double[] POWERS = new double[23];

  static {
    for (int power = 0; power < POWERS.length; power++) {
      POWERS[power] = Double.parseDouble("1e" + power);
    }
  }

  private NumberParser() {}

  /** NaN for any other text, which is not empty. */
  static double parse(UTF8String text, boolean asFloat) {
    int end = text.numBytes();
    int first = Text.byteAt(text, 0);
    int start = first == '-' || first == '+' ? 1 : 0;
    int point = -1;
    int at = start;
    long digits = 0;
    for (; at < end; at++) {
      int digit = Text.byteAt(text, at) - '0';
      if (digit >= 0 && digit <= 9) {
        digits = Math.min(10 * digits + digit, 1L << 53);
      } else if (digit == '.' - '0' && point < 0) {
        point = at;
      } else {
        break;
      }
    }
    long exponent = at < end ? exponent(text, at) : 0;
    if (at - start == (point < 0 ? 0 : 1) || exponent == Long.MIN_VALUE) {
      return Double.NaN;
    }
    long power = point < 0 ? exponent : exponent - (at - point - 1);
    if (digits >= 1L << (asFloat ? 24 : 53) || Math.abs(power) > (asFloat ? 10 : 22)) {
      return asFloat ? Float.parseFloat(text.toString()) : Double.parseDouble(text.toString());
    }
    // Both operands are exact, so one operation rounds correctly. A double has the digits to round again to a float.
    double size = power < 0 ? digits / POWERS[(int) -power] : digits * POWERS[(int) power];
    return Math.copySign(asFloat ? (float) size : size, first == '-' ? -1.0 : 1.0);
  }

  /** The least long unless the text from {@code at} on is an exponent. */
  private static long exponent(UTF8String text, int at) {
    int sign = at + 1 < text.numBytes() ? Text.byteAt(text, at + 1) : 0;
    int start = sign == '-' || sign == '+' ? at + 2 : at + 1;
    if ((Text.byteAt(text, at) | 0x20) != 'e' || start == text.numBytes()) {
      return Long.MIN_VALUE;
    }
    long size = 0;
    for (int next = start; next < text.numBytes(); next++) {
      int digit = Text.byteAt(text, next) - '0';
      if (digit < 0 || digit > 9) {
        return Long.MIN_VALUE;
      }
      size = Math.min(10 * size + digit, 1L << 40);
    }
    return sign == '-' ? -size : size;
  }
}
