# Criteo display advertising data, as CSV with a header: counts such as "260.0", hashed strings, and many empty cells.
#   sparkops run conf/criteo.yaml --input path/to/criteo_sample.csv
input: {path: data/criteo_sample.csv, format: csv, options: {header: true}}

stages:
  - {op: cast, input_col: label, output_col: label, to: int8}
  - op: cast
    to: int64
    input_cols: &counts [I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13]
    output_cols: *counts
  - op: discretize
    num_buckets: 10
    handle_null: keep
    input_cols: *counts
    output_cols: [I1_bucket, I2_bucket, I3_bucket, I4_bucket, I5_bucket, I6_bucket, I7_bucket, I8_bucket, I9_bucket,
      I10_bucket, I11_bucket, I12_bucket, I13_bucket]
  - op: vocabulary
    min_count: 2
    input_cols: [C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15, C16, C17, C18, C19, C20, C21,
      C22, C23, C24, C25, C26]
    output_cols: [C1_id, C2_id, C3_id, C4_id, C5_id, C6_id, C7_id, C8_id, C9_id, C10_id, C11_id, C12_id, C13_id,
      C14_id, C15_id, C16_id, C17_id, C18_id, C19_id, C20_id, C21_id, C22_id, C23_id, C24_id,
      C25_id, C26_id]
  - {op: cross, input_cols: [C1, C2], output_col: C1_x_C2, num_buckets: 10000}

output: {path: output/criteo}
model: {save: output/criteo-model}
tensorboard: {log_dir: runs/criteo, watch: [label, I1_bucket, C1_id]}
