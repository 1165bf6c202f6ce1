package sparkops;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** Reads, in order, the values that {@code engine/jvm/parameters.py} wrote: each is its length and its bytes. */
final class Reader {
  private final ByteBuffer buffer;

  Reader(byte[] encoded) {
    buffer = ByteBuffer.wrap(encoded).order(ByteOrder.LITTLE_ENDIAN);
  }

  private ByteBuffer next() {
    int length = buffer.getInt();
    ByteBuffer value = buffer.slice().limit(length).order(ByteOrder.LITTLE_ENDIAN);
    buffer.position(buffer.position() + length);
    return value;
  }

  byte[] bytes() {
    ByteBuffer value = next();
    byte[] bytes = new byte[value.remaining()];
    value.get(bytes);
    return bytes;
  }

  String text() {
    return new String(bytes(), StandardCharsets.UTF_8);
  }

  long bigint() {
    return next().getLong();
  }

  int integer() {
    return (int) bigint();
  }

  boolean flag() {
    return bigint() != 0;
  }

  double real() {
    return next().getDouble();
  }

  int[] integers() {
    ByteBuffer value = next();
    int[] numbers = new int[value.remaining() / Integer.BYTES];
    value.asIntBuffer().get(numbers);
    return numbers;
  }

  long[] bigints() {
    ByteBuffer value = next();
    long[] numbers = new long[value.remaining() / Long.BYTES];
    value.asLongBuffer().get(numbers);
    return numbers;
  }

  double[] reals() {
    ByteBuffer value = next();
    double[] numbers = new double[value.remaining() / Double.BYTES];
    value.asDoubleBuffer().get(numbers);
    return numbers;
  }
}
