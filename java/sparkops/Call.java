package sparkops;

import java.lang.ref.SoftReference;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.sql.connector.catalog.functions.ScalarFunction;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** A kernel as a Spark function. Generated code calls the {@code invoke} method that a subclass declares. */
public abstract class Call implements ScalarFunction<Object> {
  private static final long serialVersionUID = 1;
  /** So that the tasks of an executor share one copy of a large table. */
  private static final Map<String, SoftReference<Kernel>> LARGE_KERNELS = new HashMap<>();
  private final Parameters parameters;
  private final DataType[] inputTypes;
  private transient Kernel kernel;

  Call(Parameters parameters, StructType arguments) {
    this.parameters = parameters;
    inputTypes = Arrays.stream(arguments.fields()).map(StructField::dataType).toArray(DataType[]::new);
  }

  final Kernel kernel() {
    Kernel made = kernel;
    return made != null ? made : makeKernel();
  }

  private Kernel makeKernel() {
    if (parameters.digest.isEmpty()) {
      return kernel = Kernel.of(parameters);
    }
    synchronized (LARGE_KERNELS) {
      LARGE_KERNELS.values().removeIf(each -> each.get() == null);
      SoftReference<Kernel> known = LARGE_KERNELS.get(canonicalName());
      Kernel made = known == null ? null : known.get();
      if (made == null) {
        made = Kernel.of(parameters);
        LARGE_KERNELS.put(canonicalName(), new SoftReference<>(made));
      }
      return kernel = made;
    }
  }

  @Override
  public final DataType[] inputTypes() {
    return inputTypes;
  }

  @Override
  public final DataType resultType() {
    return parameters.result.toSpark();
  }

  @Override
  public final boolean isResultNullable() {
    return !parameters.isUnboxed;
  }

  @Override
  public final String name() {
    return parameters.op;
  }

  @Override
  public final String canonicalName() {
    return parameters.digest + parameters.name;
  }

  /** By value, or the same call in SELECT and in GROUP BY would be two. */
  @Override
  public final boolean equals(Object other) {
    return other instanceof Call
        && parameters.name.equals(((Call) other).parameters.name)
        && parameters.digest.equals(((Call) other).parameters.digest);
  }

  @Override
  public final int hashCode() {
    return parameters.name.hashCode();
  }

  @Override
  public final String toString() {
    return "sparkops." + name();
  }
}
