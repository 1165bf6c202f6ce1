package sparkops;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** Shift and divide each position of a Vector or an array by its own. With no shift, a sparse Vector stays so. */
final class ScaleElements extends Kernel {
  private final double[] centers;
  private final double[] spreads;
  private final boolean shifts;
  private final String otherLength;

  ScaleElements(Parameters parameters, Reader own) {
    super(parameters, own);
    centers = own.reals();
    spreads = own.reals();
    shifts = own.flag();
    otherLength = own.text();
  }

  @Override
  Object apply(InternalRow cells) {
    if (cells.isNullAt(0)) {
      return null;
    }
    Vector kept = source.isVector && !shifts ? new Vector(cells, 0) : null;
    ArrayData values = kept == null ? dense(cells, 0) : kept.values;
    int length = kept == null ? values.numElements() : kept.size;
    if (length != spreads.length && spreads.length > 0) {
      throw refusal(otherLength, Integer.toString(length));
    }
    Output out = Output.array(result, values.numElements());
    for (int entry = 0; entry < values.numElements(); entry++) {
      int at = kept == null ? entry : kept.index(entry);
      if (values.isNullAt(entry)) {
        out.addNull();
      } else {
        double x = source.getDouble(values, entry);
        out.addDouble(spreads.length == 0 ? x : (x - centers[at]) / spreads[at]);
      }
    }
    if (!source.isVector) {
      return out.value();
    }
    return new GenericInternalRow(kept == null || kept.indices == null
        ? new Object[] {(byte) 1, null, null, out.value()}
        : new Object[] {(byte) 0, length, kept.indices, out.value()});
  }
}
