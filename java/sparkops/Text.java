package sparkops;

import org.apache.spark.unsafe.Platform;
import org.apache.spark.unsafe.types.UTF8String;

/** UTF-8 text by its bytes, without copying it. */
final class Text {
  private Text() {}

  static int byteAt(UTF8String text, int at) {
    return Platform.getByte(text.getBaseObject(), text.getBaseOffset() + at) & 0xFF;
  }

  static UTF8String slice(UTF8String text, int start, int end) {
    return UTF8String.fromAddress(text.getBaseObject(), text.getBaseOffset() + start, end - start);
  }

  /** Without the blanks that {@code ops/arrays/text.py} lists. */
  static UTF8String trimmed(UTF8String text) {
    int end = text.numBytes();
    boolean isPlain = end > 0 && isVisibleAscii(byteAt(text, 0)) && isVisibleAscii(byteAt(text, end - 1));
    return isPlain ? text : withoutBlanks(text);
  }

  private static boolean isVisibleAscii(int character) {
    return character > ' ' && character < 0x7F;
  }

  private static UTF8String withoutBlanks(UTF8String text) {
    int start = 0;
    int end = text.numBytes();
    for (int length = 1; length <= 3 && length <= end - start; length++) {
      if (isBlank(text, start, length)) {
        start += length;
        length = 0;
      } else if (isBlank(text, end - length, length)) {
        end -= length;
        length = 0;
      }
    }
    return slice(text, start, end);
  }

  private static boolean isBlank(UTF8String text, int start, int length) {
    int bytes = 0;
    for (int at = start; at < start + length; at++) {
      bytes = bytes << 8 | byteAt(text, at);
    }
    if (length < 3) {
      return length == 1 ? bytes <= ' ' || bytes == 0x7F : bytes == 0xC285 || bytes == 0xC2A0;
    }
    return (bytes >= 0xE28080 && bytes <= 0xE2808A) || bytes == 0xE19A80 || bytes == 0xE280A8 || bytes == 0xE280A9
        || bytes == 0xE280AF || bytes == 0xE2819F || bytes == 0xE38080;
  }

  /** Whether the text from {@code start} on is one of these lower-case words, in any letter case. */
  static boolean isOneOf(UTF8String text, int start, String... words) {
    for (String word : words) {
      boolean same = word.length() == text.numBytes() - start;
      for (int at = 0; same && at < word.length(); at++) {
        int letter = byteAt(text, start + at);
        same = (letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter) == word.charAt(at);
      }
      if (same) {
        return true;
      }
    }
    return false;
  }
}
