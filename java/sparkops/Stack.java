package sparkops;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.GenericArrayData;

/** Join like-typed cells along a new first axis. */
final class Stack extends Kernel {
  Stack(Parameters parameters, Reader own) {
    super(parameters, own);
  }

  @Override
  Object apply(InternalRow cells) {
    Object[] slices = new Object[sources.length];
    for (int at = 0; at < slices.length; at++) {
      if (!cells.isNullAt(at)) {
        slices[at] = source.rank == 0 ? cells.get(at, source.elementType()) : dense(cells, at);
      }
    }
    return new GenericArrayData(slices);
  }
}
