package sparkops;

import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/** Gives an int for one scalar that is not null, and allocates nothing. */
public final class IntCall extends Call {
  private static final long serialVersionUID = 1;

  IntCall(Parameters parameters, StructType arguments) {
    super(parameters, arguments);
  }

  public int invoke(long x) {
    return ((ElementWise) kernel()).intOf(x);
  }

  public int invoke(double x) {
    return ((ElementWise) kernel()).intOf(x);
  }

  public int invoke(UTF8String x) {
    return ((ElementWise) kernel()).intOf(x);
  }

  public int invoke(Decimal x) {
    return ((ElementWise) kernel()).intOf(x.toJavaBigDecimal());
  }
}
