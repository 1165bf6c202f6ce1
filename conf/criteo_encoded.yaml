# Criteo display advertising data, as dense features: logs of the counts, count and target encoding, and crosses.
#   sparkops run conf/criteo_encoded.yaml --input path/to/criteo_sample.csv
input: {path: data/criteo_sample.csv, format: csv, options: {header: true}}

stages:
  - {op: cast, input_col: label, output_col: label, to: int8}
  - op: expression
    expr: log1p(greatest(cast(_ as bigint), 0))
    input_cols: [I1, I2, I3, I4, I5, I6, I7, I8, I9, I10, I11, I12, I13]
    output_cols: [I1_log, I2_log, I3_log, I4_log, I5_log, I6_log, I7_log, I8_log, I9_log, I10_log, I11_log,
      I12_log, I13_log]
  - {op: cross, input_cols: [C1, C2], output_col: C1_x_C2, num_buckets: 10000}
  - {op: cross, input_cols: [C5, C8], output_col: C5_x_C8, num_buckets: 10000}
  - op: count_encode
    input_cols: [C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15, C16, C17, C18, C19, C20, C21, C22,
      C23, C24, C25, C26]
    output_cols: [C1_count, C2_count, C3_count, C4_count, C5_count, C6_count, C7_count, C8_count, C9_count, C10_count,
      C11_count, C12_count, C13_count, C14_count, C15_count, C16_count, C17_count, C18_count, C19_count, C20_count,
      C21_count, C22_count, C23_count, C24_count, C25_count, C26_count]
  # The rows have no id, so their values together stand for one. A null would put a row in the first fold.
  - {op: expression, expr: "concat(C1, C2, C7, C10, C11, C15, coalesce(I2, ''), coalesce(I5, ''))", output_col: row_key}
  - op: target_encode
    label_col: label
    fold_cols: [row_key]
    input_cols: [C1, C2, C3, C4, C5, C6, C7, C8, C9, C10, C11, C12, C13, C14, C15, C16, C17, C18, C19, C20, C21, C22,
      C23, C24, C25, C26, C1_x_C2, C5_x_C8]
    output_cols: [C1_rate, C2_rate, C3_rate, C4_rate, C5_rate, C6_rate, C7_rate, C8_rate, C9_rate, C10_rate, C11_rate,
      C12_rate, C13_rate, C14_rate, C15_rate, C16_rate, C17_rate, C18_rate, C19_rate, C20_rate, C21_rate, C22_rate,
      C23_rate, C24_rate, C25_rate, C26_rate, C1_x_C2_rate, C5_x_C8_rate]

output: {path: output/criteo-encoded}
model: {save: output/criteo-encoded-model}
