package sparkops;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.unsafe.types.UTF8String;

/** Cut each text at a literal delimiter, and trim the parts. */
final class Split extends ElementWise {
  private final UTF8String delimiter;

  Split(Parameters parameters, Reader own) {
    super(parameters, own);
    delimiter = UTF8String.fromBytes(own.bytes());
  }

  @Override
  void ofText(UTF8String x, Output out) {
    List<UTF8String> parts = new ArrayList<>();
    int start = 0;
    for (int at = 0; at < x.numBytes(); at++) {
      if (x.matchAt(delimiter, at)) {
        parts.add(Text.trimmed(Text.slice(x, start, at)));
        start = at + delimiter.numBytes();
        at = start - 1;
      }
    }
    parts.add(Text.trimmed(Text.slice(x, start, x.numBytes())));
    out.addObject(new GenericArrayData(parts.toArray()));
  }
}
