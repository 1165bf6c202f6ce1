package sparkops;

/** The entry of a table of numbers at each id. */
final class Lookup extends ElementWise {
  private final long[] integers;
  private final double[] reals;
  private final String complaint;

  Lookup(Parameters parameters, Reader own) {
    super(parameters, own);
    integers = result.isLong ? own.bigints() : null;
    reals = result.isLong ? null : own.reals();
    complaint = own.text();
  }

  @Override
  void ofLong(long id, Output out) {
    if (id < 0 || id >= (result.isLong ? integers.length : reals.length)) {
      throw refusal(complaint, Long.toString(id));
    }
    if (result.isLong) {
      out.addLong(integers[(int) id]);
    } else {
      out.addDouble(reals[(int) id]);
    }
  }
}
