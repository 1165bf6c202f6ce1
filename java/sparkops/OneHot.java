package sparkops;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** A sparse Vector with a 1 at each id in the cell. */
final class OneHot extends Kernel {
  private static final int INVALID = -1;
  private final int size;
  /** Empty unless an invalid id is an error. */
  private final String complaint;

  OneHot(Parameters parameters, Reader own) {
    super(parameters, own);
    size = own.integer();
    complaint = own.text();
  }

  @Override
  Object apply(InternalRow cells) {
    VectorBuilder vector = new VectorBuilder(true, 1);
    return appendTo(vector, cells, 0) ? vector.build() : null;
  }

  /** False if the cell's Vector is null. */
  boolean appendTo(VectorBuilder vector, InternalRow cells, int at) {
    if (!cells.isNullAt(at)) {
      if (source.rank == 0 ? !putOne(vector, id(cells, at)) : !putAll(vector, cells.getArray(at))) {
        return false;
      }
    }
    vector.size += size;
    return true;
  }

  private static boolean putOne(VectorBuilder vector, int id) {
    if (id != INVALID) {
      vector.put(id, 1);
    }
    return id != INVALID;
  }

  private boolean putAll(VectorBuilder vector, ArrayData tensor) {
    IntStream.Builder found = IntStream.builder();
    collect(tensor, source.rank, found);
    int[] ids = found.build().toArray();
    Arrays.sort(ids);
    for (int at = 0; at < ids.length; at++) {
      if ((at == 0 || ids[at] != ids[at - 1]) && !putOne(vector, ids[at])) {
        return false;  // Nothing was put, since an invalid id sorts first.
      }
    }
    return true;
  }

  private void collect(ArrayData tensor, int rank, IntStream.Builder ids) {
    for (int at = 0; at < tensor.numElements(); at++) {
      if (tensor.isNullAt(at)) {
        continue;
      }
      if (rank == 1) {
        ids.add(id(tensor, at));
      } else {
        collect(tensor.getArray(at), rank - 1, ids);
      }
    }
  }

  private int id(SpecializedGetters values, int at) {
    double x = source.getDouble(values, at);
    if (x >= 0 && x < size && x == (int) x) {
      return (int) x;
    }
    if (!complaint.isEmpty()) {
      throw refusal(complaint, source.shown(values, at));
    }
    return INVALID;
  }
}
