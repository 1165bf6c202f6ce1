package sparkops;

import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.unsafe.types.UTF8String;

/** The non-negative remainder of each label's hash. */
final class HashBucket extends Ids {
  private static final long SEED = 42;
  private final int buckets;

  HashBucket(Parameters parameters, Reader own) {
    super(parameters, own);
    buckets = own.integer();
  }

  static long hash(UTF8String label) {
    return XXH64.hashUnsafeBytes(label.getBaseObject(), label.getBaseOffset(), label.numBytes(), SEED);
  }

  static int bucket(UTF8String label, int buckets) {
    return (int) Math.floorMod(hash(label), (long) buckets);
  }

  @Override
  int intOf(UTF8String x) {
    return bucket(x, buckets);
  }
}
