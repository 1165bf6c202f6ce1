package sparkops;

/** Shift each element by the center, then divide by the spread. */
final class Scale extends ElementWise {
  private final double center;
  private final double spread;

  Scale(Parameters parameters, Reader own) {
    super(parameters, own);
    center = own.real();
    spread = own.real();
  }

  @Override
  void ofDouble(double x, Output out) {
    out.addDouble((x - center) / spread);
  }
}
