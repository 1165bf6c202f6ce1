package sparkops;

import java.util.Objects;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** An ML Vector, dense or sparse, as its stored entries. */
final class Vector {
  final int size;
  final int stored;
  final ArrayData values;
  /** Null for a dense one. */
  final ArrayData indices;

  Vector(InternalRow cells, int at) {
    InternalRow fields = cells.getStruct(at, 4);
    boolean isSparse = fields.getByte(0) == 0;
    values = fields.getArray(3);
    stored = values.numElements();
    indices = isSparse ? fields.getArray(2) : null;
    size = isSparse ? fields.getInt(1) : stored;
  }

  int index(int entry) {
    return indices == null ? entry : indices.getInt(entry);
  }

  ArrayData toArray() {
    if (stored == size) {
      return values;
    }
    UnsafeArrayData all = UnsafeArrayData.createFreshArray(size, Double.BYTES);
    for (int entry = 0; entry < stored; entry++) {
      // Spark's own setter checks nothing, and would write outside the array.
      all.setDouble(Objects.checkIndex(index(entry), size), values.getDouble(entry));
    }
    return all;
  }
}
