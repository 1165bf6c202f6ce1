package sparkops;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** Join numbers, arrays and Vectors into one Vector. A part may be the ids of a OneHot, whose Vector is never made. */
final class Assemble extends Kernel {
  private final boolean isSparse;
  private final boolean fills;
  private final double fill;
  private final String tooLong;
  private final OneHot[] oneHots;
  /** For each part, the size of a null Vector. */
  private final int[] sizes;
  /** For each part, the whole message for a null that cannot be filled. Empty if there is none. */
  private final String[] refusals;

  Assemble(Parameters parameters, Reader own) {
    super(parameters, own);
    isSparse = own.flag();
    fills = own.flag();
    fill = own.real();
    tooLong = own.text();
    oneHots = new OneHot[sources.length];
    sizes = new int[sources.length];
    refusals = new String[sources.length];
    for (int at = 0; at < sources.length; at++) {
      String oneHot = own.text();
      oneHots[at] = oneHot.isEmpty() ? null : (OneHot) Kernel.of(new Parameters(oneHot, "", null));
      sizes[at] = own.integer();
      refusals[at] = own.text();
    }
  }

  @Override
  Object apply(InternalRow cells) {
    VectorBuilder vector = new VectorBuilder(isSparse, sources.length);
    boolean isComplete = true;  // Later parts are still read, since one of them may be an error.
    for (int at = 0; at < sources.length; at++) {
      if (oneHots[at] != null) {
        isComplete &= oneHots[at].appendTo(vector, cells, at) || filled(vector, at, sizes[at], true);
      } else if (!sources[at].isVector) {
        isComplete &= appended(vector, cells, at, sources[at].rank, at);
      } else if (cells.isNullAt(at)) {
        isComplete &= filled(vector, at, sizes[at], true);
      } else {
        Vector part = new Vector(cells, at);
        for (int entry = 0; entry < part.stored; entry++) {
          vector.put(part.index(entry), part.values.getDouble(entry));
        }
        vector.size += part.size;
      }
    }
    if (isComplete && vector.size > Integer.MAX_VALUE) {
      throw refusal(tooLong, withCommas(vector.size));
    }
    return isComplete ? vector.build() : null;
  }

  private boolean appended(VectorBuilder vector, SpecializedGetters values, int at, int rank, int part) {
    if (values.isNullAt(at)) {
      return filled(vector, part, 1, rank > 0);
    }
    if (rank == 0) {
      vector.append(sources[part].getDouble(values, at));
      return true;
    }
    ArrayData tensor = values.getArray(at);
    boolean isComplete = true;
    for (int inner = 0; inner < tensor.numElements(); inner++) {
      isComplete &= appended(vector, tensor, inner, rank - 1, part);
    }
    return isComplete;
  }

  /** False if a null makes the whole Vector null. */
  private boolean filled(VectorBuilder vector, int part, int size, boolean isTensor) {
    if (!refusals[part].isEmpty() && (isTensor || !fills)) {
      throw new IllegalArgumentException(refusals[part]);
    }
    for (int index = 0; fills && index < size && (fill != 0 || !isSparse); index++) {
      vector.put(index, fill);
    }
    vector.size += size;
    return fills;
  }
}
