package sparkops;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;

/** The first slice with the highest score, or its index, or the slice at an index that was found before. */
final class ChooseMaximum extends Kernel {
  private static final int NONE = -1;
  private final boolean givesIndex;
  /** Null where the index is given. */
  private final Score.Criteria criteria;

  ChooseMaximum(Parameters parameters, Reader own) {
    super(parameters, own);
    givesIndex = parameters.op.equals("best_index");
    criteria = sources.length > 1 ? null : Score.Criteria.valueOf(own.text());
  }

  @Override
  Object apply(InternalRow cells) {
    if (cells.isNullAt(0) || (criteria == null && cells.isNullAt(1))) {
      return null;
    }
    Vector vector = source.isVector ? new Vector(cells, 0) : null;
    ArrayData slices = source.isVector ? null : cells.getArray(0);
    int index = criteria == null ? cells.getInt(1) : source.isVector ? winner(vector) : winner(slices);
    if (index == NONE || givesIndex) {
      return index == NONE ? null : index;
    }
    if (source.isVector) {
      return valueAt(vector, index);
    }
    return source.rank == 1 ? slices.get(index, source.elementType()) : slices.getArray(index);
  }

  private int winner(ArrayData slices) {
    Score best = new Score(source, criteria);
    Score next = new Score(source, criteria);
    int winner = NONE;
    for (int at = 0, length = slices.numElements(); at < length; at++) {
      if (next.measure(slices, at) && (winner == NONE || next.beats(best))) {
        Score beaten = best;
        best = next;
        next = beaten;
        winner = at;
      }
    }
    return winner;
  }

  /** Of the implicit zeros, only the first can win. */
  private static int winner(Vector vector) {
    int winner = NONE;
    int firstZero = 0;
    double best = 0;
    for (int entry = 0; entry < vector.stored; entry++) {
      double x = vector.values.getDouble(entry);
      if (winner == NONE ? !Double.isNaN(x) : x > best) {
        winner = vector.index(entry);
        best = x;
      }
      firstZero += vector.index(entry) == entry ? 1 : 0;
    }
    boolean zeroWins = winner == NONE || best < 0 || (best == 0 && firstZero < winner);
    return firstZero < vector.size && zeroWins ? firstZero : winner;
  }

  private static double valueAt(Vector vector, int index) {
    for (int entry = 0; entry < vector.stored; entry++) {
      if (vector.index(entry) == index) {
        return vector.values.getDouble(entry);
      }
    }
    return 0;
  }
}
