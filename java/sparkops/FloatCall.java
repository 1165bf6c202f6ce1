package sparkops;

import org.apache.spark.sql.types.StructType;

/** Gives a float for one double that is not null, and allocates nothing. */
public final class FloatCall extends Call {
  private static final long serialVersionUID = 1;

  FloatCall(Parameters parameters, StructType arguments) {
    super(parameters, arguments);
  }

  public float invoke(double x) {
    return ((ElementWise) kernel()).floatOf(x);
  }
}
