package sparkops;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;

/** OR over some axes of each cell. */
final class AnyReduce extends Kernel {
  /** A bit for each axis. */
  private final int reduced;
  private final boolean keepsDims;
  /** -1 if all are reduced. */
  private final int lastKept;

  /** The OR of slices that are aligned by position: flags for the last kept axis, and more slices for an earlier one. */
  private static final class Union {
    final List<Union> slices = new ArrayList<>();
    boolean[] flags = {};
  }

  AnyReduce(Parameters parameters, Reader own) {
    super(parameters, own);
    reduced = own.integer();
    keepsDims = own.flag();
    lastKept = 31 - Integer.numberOfLeadingZeros(~reduced & (1 << source.rank) - 1);
  }

  private boolean isReduced(int axis) {
    return (reduced >> axis & 1) != 0;
  }

  @Override
  Object apply(InternalRow cells) {
    if (cells.isNullAt(0)) {
      return null;
    }
    if (source.rank == 0) {
      return isTrue(cells, 0);
    }
    return of(source.isVector && reduced != 0 ? new Vector(cells, 0).values : dense(cells, 0), 0);
  }

  /** For a tensor that lies inside no reduced axis, where a null stays null. */
  private Object of(ArrayData tensor, int axis) {
    if (axis > lastKept) {
      return kept(any(tensor, axis), source.rank - axis);
    }
    if (isReduced(axis)) {
      Union union = new Union();
      merge(tensor, axis, union);
      return built(union, axis);
    }
    Object[] slices = new Object[tensor.numElements()];
    for (int at = 0; at < slices.length; at++) {
      if (!tensor.isNullAt(at)) {
        slices[at] = axis + 1 == source.rank ? isTrue(tensor, at) : of(tensor.getArray(at), axis + 1);
      }
    }
    return new GenericArrayData(slices);
  }

  private void merge(ArrayData tensor, int axis, Union union) {
    int length = tensor.numElements();
    if (axis == lastKept) {
      boolean[] flags = union.flags = union.flags.length < length ? Arrays.copyOf(union.flags, length) : union.flags;
      for (int at = 0; at < length; at++) {
        flags[at] |= anyAt(tensor, at, axis);
      }
      return;
    }
    while (!isReduced(axis) && union.slices.size() < length) {
      union.slices.add(new Union());
    }
    for (int at = 0; at < length; at++) {
      if (!tensor.isNullAt(at)) {
        merge(tensor.getArray(at), axis + 1, isReduced(axis) ? union : union.slices.get(at));
      }
    }
  }

  private Object built(Union union, int axis) {
    if (isReduced(axis)) {
      return kept(built(union, axis + 1), 1);
    }
    if (axis == lastKept && (!keepsDims || axis + 1 == source.rank)) {
      return UnsafeArrayData.fromPrimitiveArray(union.flags);
    }
    Object[] slices = new Object[axis == lastKept ? union.flags.length : union.slices.size()];
    for (int at = 0; at < slices.length; at++) {
      slices[at] =
          axis == lastKept ? kept(union.flags[at], source.rank - axis - 1) : built(union.slices.get(at), axis + 1);
    }
    return new GenericArrayData(slices);
  }

  private Object kept(Object value, int axes) {
    return keepsDims && axes > 0 ? new GenericArrayData(new Object[] {kept(value, axes - 1)}) : value;
  }

  private boolean any(ArrayData tensor, int axis) {
    for (int at = 0, length = tensor.numElements(); at < length; at++) {
      if (anyAt(tensor, at, axis)) {
        return true;
      }
    }
    return false;
  }

  private boolean anyAt(ArrayData tensor, int at, int axis) {
    return !tensor.isNullAt(at) && (axis + 1 == source.rank ? isTrue(tensor, at) : any(tensor.getArray(at), axis + 1));
  }

  private boolean isTrue(SpecializedGetters values, int at) {
    return source.kind == CellType.Kind.BOOLEAN ? values.getBoolean(at) : Math.abs(source.getDouble(values, at)) > 0;
  }
}
