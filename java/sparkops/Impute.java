package sparkops;

import java.math.BigDecimal;
import org.apache.spark.unsafe.types.UTF8String;

/** Replace null and NaN elements with a value, if there is one. */
final class Impute extends ElementWise {
  private final boolean fills;
  private final long longFill;
  private final double doubleFill;
  private final UTF8String textFill;

  Impute(Parameters parameters, Reader own) {
    super(parameters, own);
    fills = own.flag();
    longFill = fills && result.isLong ? own.bigint() : 0;
    doubleFill = fills && result.isFloating ? own.real() : Double.NaN;
    textFill = fills && !result.isLong && !result.isFloating ? UTF8String.fromBytes(own.bytes()) : null;
  }

  @Override
  void ofNull(Output out) {
    if (!fills) {
      out.addNull();
    } else if (result.isLong) {
      out.addLong(longFill);
    } else if (result.isFloating) {
      out.addDouble(doubleFill);
    } else if (result.kind == CellType.Kind.STRING) {
      out.addObject(textFill);
    } else {
      out.addDecimal(new BigDecimal(textFill.toString()));
    }
  }

  @Override
  void ofDouble(double x, Output out) {
    out.addDouble(Double.isNaN(x) ? doubleFill : x);
  }

  @Override
  void ofLong(long x, Output out) {
    if (result.isFloating) {
      out.addDouble(x);
    } else {
      out.addLong(x);
    }
  }

  @Override
  void ofDecimal(BigDecimal x, Output out) {
    if (result.isFloating) {
      out.addDouble(CellType.toDouble(x));
    } else {
      out.addDecimal(x);
    }
  }

  @Override
  void ofText(UTF8String x, Output out) {
    out.addObject(x);
  }
}
