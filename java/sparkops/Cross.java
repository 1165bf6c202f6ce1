package sparkops;

import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.unsafe.types.UTF8String;

/** Hash each combination of the cells' labels, written as {@code <bytes>:<text>} one after another. */
final class Cross extends Kernel {
  private static final UTF8String COLON = UTF8String.fromString(":");
  private final int buckets;
  private final int limit;
  private final String tooMany;
  private final int textLimit;
  private final String tooMuchText;

  Cross(Parameters parameters, Reader own) {
    super(parameters, own);
    buckets = own.integer();
    limit = own.integer();
    tooMany = own.text();
    textLimit = own.integer();
    tooMuchText = own.text();
  }

  @Override
  Object apply(InternalRow cells) {
    List<List<UTF8String>> labels = new ArrayList<>();
    double count = 1;
    for (int at = 0; at < sources.length; at++) {
      if (cells.isNullAt(at)) {
        return null;
      }
      labels.add(new ArrayList<>());
      if (sources[at].rank == 0) {
        labels.get(at).add(label(sources[at], cells, at));
      } else {
        collect(sources[at], dense(cells, at), sources[at].rank, labels.get(at));
      }
      count *= labels.get(at).size();
    }
    if (count > limit) {
      throw refusal(tooMany, withCommas(count));
    }
    if (result.rank > 0 && count > 0 && textBytes(labels, count) > textLimit) {
      throw refusal(tooMuchText, "");
    }
    Output out = result.rank == 0 ? Output.scalar(result) : Output.array(result, (int) count);
    UTF8String[] parts = new UTF8String[sources.length];
    for (int combination = 0; combination < count; combination++) {
      for (int at = parts.length - 1, rest = combination; at >= 0; rest /= labels.get(at--).size()) {
        parts[at] = labels.get(at).get(rest % labels.get(at).size());
      }
      UTF8String joined = UTF8String.concat(parts);  // Null if any part is.
      Ids.add(joined == null ? Ids.NULL : HashBucket.bucket(joined, buckets), out);
    }
    return out.value();
  }

  /** The text in all the combinations. Only text counts, since a label of any other type is short. */
  private double textBytes(List<List<UTF8String>> labels, double count) {
    double total = 0;
    for (int at = 0; at < sources.length; at++) {
      long own = 0;
      for (UTF8String label : labels.get(at)) {
        if (label != null && sources[at].kind == CellType.Kind.STRING) {
          own += label.numBytes() - label.indexOf(COLON, 0) - 1;
        }
      }
      total += count / labels.get(at).size() * own;
    }
    return total;
  }

  private static void collect(CellType type, ArrayData tensor, int rank, List<UTF8String> labels) {
    for (int at = 0; at < tensor.numElements(); at++) {
      if (rank == 1) {
        labels.add(tensor.isNullAt(at) ? null : label(type, tensor, at));
      } else if (!tensor.isNullAt(at)) {
        collect(type, tensor.getArray(at), rank - 1, labels);
      }
    }
  }

  private static UTF8String label(CellType type, SpecializedGetters values, int at) {
    UTF8String text = type.getText(values, at);
    return UTF8String.concat(NumberText.of((long) text.numBytes()), COLON, text);
  }
}
