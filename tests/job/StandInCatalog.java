import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.util.ArrayBasedMapData;
import org.apache.spark.sql.catalyst.util.GenericArrayData;
import org.apache.spark.sql.connector.catalog.*;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.read.LocalScan;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.connector.write.*;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * A catalog in memory that behaves as Iceberg's docs describe. A write is one commit, `t.snapshots` shows its
 * `snapshot-property.*` options, a dynamic overwrite of an unpartitioned table replaces every row, and Spark cannot
 * open a table's location. Its options are `provider`, and `scratch`, a folder through which tasks pass their rows.
 */
@SuppressWarnings("deprecation") // Spark 3.5 requires the methods that take a StructType.
public final class StandInCatalog implements TableCatalog {
  private final Map<Identifier, Stored> tables = new ConcurrentHashMap<>();
  private String name;
  private CaseInsensitiveStringMap settings;

  public StandInCatalog() {}

  @Override
  public void initialize(String name, CaseInsensitiveStringMap settings) {
    this.name = name;
    this.settings = settings;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public Identifier[] listTables(String[] namespace) {
    return tables.keySet().toArray(new Identifier[0]);
  }

  @Override
  public Table loadTable(Identifier id) throws NoSuchTableException {
    String[] parts = id.namespace();
    Stored parent = parts.length == 2 ? tables.get(Identifier.of(new String[] {parts[0]}, parts[1])) : null;
    if (parent != null && id.name().equals("snapshots")) {
      Stored history = new Stored(id.name(), StructType.fromDDL("summary map<string, string>"), new Transform[0]);
      history.rows.addAll(parent.snapshots);
      return history;
    }
    if (!tables.containsKey(id)) {
      throw new NoSuchTableException(id);
    }
    return tables.get(id);
  }

  @Override
  public Table createTable(Identifier id, StructType schema, Transform[] partitioning, Map<String, String> given) {
    return tables.computeIfAbsent(id, key -> new Stored(id.name(), schema, partitioning));
  }

  @Override
  public boolean dropTable(Identifier id) {
    return tables.remove(id) != null;
  }

  @Override
  public Table alterTable(Identifier id, TableChange... changes) {
    throw new UnsupportedOperationException("alter");
  }

  @Override
  public void renameTable(Identifier from, Identifier to) {
    throw new UnsupportedOperationException("rename");
  }

  private final class Stored implements SupportsRead, SupportsWrite {
    final List<InternalRow> rows = new ArrayList<>();
    final List<InternalRow> snapshots = new ArrayList<>();
    final String name;
    final StructType schema;
    final Transform[] partitioning;

    Stored(String name, StructType schema, Transform[] partitioning) {
      this.name = name;
      this.schema = schema;
      this.partitioning = partitioning;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public StructType schema() {
      return schema;
    }

    @Override
    public Transform[] partitioning() {
      return partitioning;
    }

    @Override
    public Map<String, String> properties() {
      return Map.of("provider", settings.get("provider"), "location", "locked://warehouse/" + name);
    }

    @Override
    public Set<TableCapability> capabilities() {
      return EnumSet.of(
          TableCapability.BATCH_READ,
          TableCapability.BATCH_WRITE,
          TableCapability.TRUNCATE,
          TableCapability.OVERWRITE_DYNAMIC);
    }

    @Override
    public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
      InternalRow[] now = rows.toArray(new InternalRow[0]);
      return () ->
          new LocalScan() {
            @Override
            public InternalRow[] rows() {
              return now;
            }

            @Override
            public StructType readSchema() {
              return schema;
            }
          };
    }

    @Override
    public WriteBuilder newWriteBuilder(LogicalWriteInfo info) {
      return new Commit(this, info.options(), settings.get("scratch") + "/" + UUID.randomUUID());
    }

    List<String> partitionOf(InternalRow row) {
      List<String> values = new ArrayList<>();
      for (Transform transform : partitioning) {
        int at = schema.fieldIndex(transform.references()[0].fieldNames()[0]);
        values.add(String.valueOf(row.get(at, schema.fields()[at].dataType())));
      }
      return values;
    }
  }

  /** It fails at the last moment if it is given the option `refuse`. */
  private static final class Commit implements SupportsTruncate, SupportsDynamicOverwrite, BatchWrite {
    final Stored table;
    final CaseInsensitiveStringMap options;
    final String prefix;
    final Set<List<String>> written = new HashSet<>();
    Predicate<InternalRow> isReplaced = row -> false;

    Commit(Stored table, CaseInsensitiveStringMap options, String prefix) {
      this.table = table;
      this.options = options;
      this.prefix = prefix;
    }

    @Override
    public WriteBuilder truncate() {
      isReplaced = row -> true;
      return this;
    }

    @Override
    public WriteBuilder overwriteDynamicPartitions() {
      isReplaced = row -> written.contains(table.partitionOf(row));
      return this;
    }

    @Override
    public BatchWrite buildForBatch() {
      return this;
    }

    @Override
    public DataWriterFactory createBatchWriterFactory(PhysicalWriteInfo info) {
      return new Task(prefix);
    }

    @Override
    public void commit(WriterCommitMessage[] messages) {
      if (options.containsKey("refuse")) {
        throw new IllegalStateException("The catalog refuses the commit.");
      }
      List<InternalRow> added = new ArrayList<>();
      for (int task = 0; task < messages.length; task++) {
        try (ObjectInputStream file = new ObjectInputStream(Files.newInputStream(Path.of(prefix + task)))) {
          added.addAll(List.of((InternalRow[]) file.readObject()));
        } catch (IOException | ClassNotFoundException error) {
          throw new IllegalStateException(error);
        }
      }
      added.forEach(row -> written.add(table.partitionOf(row)));
      table.rows.removeIf(isReplaced);
      table.rows.addAll(added);
      String run = options.getOrDefault("snapshot-property.sparkops-run", "");
      table.snapshots.add(new GenericInternalRow(new Object[] {new ArrayBasedMapData(one("sparkops-run"), one(run))}));
    }

    @Override
    public void abort(WriterCommitMessage[] messages) {}

    private static GenericArrayData one(String text) {
      return new GenericArrayData(new Object[] {UTF8String.fromString(text)});
    }
  }

  private static final class Task implements DataWriterFactory {
    private static final long serialVersionUID = 1;
    private final String prefix;

    Task(String prefix) {
      this.prefix = prefix;
    }

    @Override
    public DataWriter<InternalRow> createWriter(int task, long attempt) {
      List<InternalRow> rows = new ArrayList<>();
      return new DataWriter<>() {
        @Override
        public void write(InternalRow row) {
          rows.add(row.copy());
        }

        @Override
        public WriterCommitMessage commit() {
          try (ObjectOutputStream file = new ObjectOutputStream(Files.newOutputStream(Path.of(prefix + task)))) {
            file.writeObject(rows.toArray(new InternalRow[0]));
          } catch (IOException error) {
            throw new UncheckedIOException(error);
          }
          return null;
        }

        @Override
        public void abort() {}

        @Override
        public void close() {}
      };
    }
  }
}
