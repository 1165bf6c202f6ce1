package sparkops;

import java.math.BigInteger;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Numbers as text. A float gets the shortest digits that read back to it, laid out as Python does. The JDK's own are
 * not always the shortest before version 19, so they are found here, by Raffaello Giulietti's Schubfach method.
 */
final class NumberText {
  private static final int LEAST_POWER = -292;
  private static final int MOST_POWER = 324;
  /** The leading 128 bits of each power of ten, rounded up: the high half, then the low. */
  private static final long[] POWERS = new long[2 * (MOST_POWER - LEAST_POWER + 1)];
  private static final int LONGEST = 24;

  static {
    for (int power = LEAST_POWER; power <= MOST_POWER; power++) {
      int shift = 127 - log2OfPowerOfTen(power);
      BigInteger above = BigInteger.TEN.pow(Math.max(power, 0)).shiftLeft(Math.max(shift, 0));
      BigInteger below = BigInteger.TEN.pow(Math.max(-power, 0)).shiftLeft(Math.max(-shift, 0));
      BigInteger bits = above.add(below).subtract(BigInteger.ONE).divide(below);
      POWERS[2 * (power - LEAST_POWER)] = bits.shiftRight(64).longValue();
      POWERS[2 * (power - LEAST_POWER) + 1] = bits.longValue();
    }
  }

  private NumberText() {}

  static UTF8String of(long x) {
    byte[] text = new byte[LONGEST];
    int start = LONGEST;
    long rest = x < 0 ? x : -x;  // The least long has no positive twin.
    do {
      text[--start] = (byte) ('0' - rest % 10);
      rest /= 10;
    } while (rest != 0);
    return signed(x < 0, text, start);
  }

  static UTF8String of(double x) {
    long bits = Double.doubleToRawLongBits(x);
    return isSpecial(x) ? special(x) : shortest(bits < 0, (int) (bits >>> 52) & 0x7FF, bits & (1L << 52) - 1, 52, 1075);
  }

  static UTF8String of(float x) {
    int bits = Float.floatToRawIntBits(x);
    return isSpecial(x) ? special(x) : shortest(bits < 0, bits >>> 23 & 0xFF, bits & (1 << 23) - 1, 23, 150);
  }

  private static boolean isSpecial(double x) {
    return x == 0 || !Double.isFinite(x);
  }

  private static UTF8String special(double x) {
    return UTF8String.fromString(x == 0 ? Double.toString(x) : x > 0 ? "inf" : x < 0 ? "-inf" : "nan");
  }

  private static int log2OfPowerOfTen(int power) {
    return power * 1_741_647 >> 19;
  }

  private static UTF8String shortest(boolean negative, int biased, long fraction, int fractionBits, int bias) {
    long significand = biased == 0 ? fraction : fraction | 1L << fractionBits;
    int exponent = Math.max(biased, 1) - bias;
    boolean closerBelow = fraction == 0 && biased > 1;
    // The power of ten at which what reads back to the value spans from 1 to 10 units.
    int power = exponent * 1_262_611 - (closerBelow ? 524_031 : 0) >> 22;
    int shift = exponent + log2OfPowerOfTen(-power) + 1;
    // In quarters of that unit. An odd significand loses a tie, so its span lacks both ends.
    long value = scaled(4 * significand << shift, -power);
    long least = scaled(4 * significand - (closerBelow ? 1 : 2) << shift, -power) + (significand & 1);
    long most = scaled(4 * significand + 2 << shift, -power) - (significand & 1);

    long units = value >> 2;
    long tens = units / 10;
    if (tens > 0 && (least <= 40 * tens) != (40 * tens + 40 <= most)) {
      return laidOut(negative, least <= 40 * tens ? tens : tens + 1, power + 1);
    }
    boolean onlyOneFits = (least <= 4 * units) != (4 * units + 4 <= most);
    boolean up = onlyOneFits ? least > 4 * units : value + (units & 1) > 4 * units + 2;
    return laidOut(negative, up ? units + 1 : units, power);
  }

  /** The top 64 bits of the product with a power's 128, made odd if anything was dropped. */
  private static long scaled(long x, int power) {
    long high = POWERS[2 * (power - LEAST_POWER)];
    long carried = highHalf(x, POWERS[2 * (power - LEAST_POWER) + 1]);
    long middle = x * high + carried;
    long top = highHalf(x, high) + (Long.compareUnsigned(middle, carried) < 0 ? 1 : 0);
    return middle >>> 1 == 0 ? top : top | 1;
  }

  private static long highHalf(long positive, long unsigned) {
    return Math.multiplyHigh(positive, unsigned) + (unsigned >> 63 & positive);
  }

  /** {@code digits * 10^power}, written from its end. */
  private static UTF8String laidOut(boolean negative, long digits, int power) {
    for (; digits % 10 == 0; digits /= 10) {
      power++;
    }
    int count = 1;
    for (long bound = 10; bound <= digits; bound *= 10) {
      count++;
    }
    byte[] text = new byte[LONGEST];
    int start = LONGEST;
    int exponent = power + count - 1;
    if (exponent < -4 || exponent >= 16) {
      start = written(text, start, Math.abs(exponent), Math.abs(exponent) < 100 ? 2 : 3, 0);
      text[--start] = (byte) (exponent < 0 ? '-' : '+');
      text[--start] = 'e';
      return signed(negative, text, written(text, start, digits, count, count - 1));
    }
    for (; power >= 0; power--, count++) {
      digits *= 10;
    }
    return signed(negative, text, written(text, start, digits, Math.max(count, 1 - power), -power));
  }

  /** Writes {@code count} digits that end at {@code end}, of which {@code decimals} follow a point. */
  private static int written(byte[] text, int end, long digits, int count, int decimals) {
    for (int done = 1; done <= count; done++, digits /= 10) {
      text[--end] = (byte) ('0' + digits % 10);
      if (done == decimals) {
        text[--end] = '.';
      }
    }
    return end;
  }

  private static UTF8String signed(boolean negative, byte[] text, int start) {
    if (negative) {
      text[--start] = '-';
    }
    return UTF8String.fromBytes(text, start, LONGEST - start);
  }
}
