# The four core ops on the sample that `sparkops demo` writes.
input:
  path: sparkops-demo/people.jsonl
  format: json

stages:
  - {op: cast, input_col: age, output_col: age, to: int16}
  - {op: bucketize, input_col: age, output_col: age_bucket, boundaries: [18, 30, 65]}
  # clicks is [day, product]: was each product clicked on any day?
  - {op: any_reduce, input_col: clicks, output_col: ever_clicked, axis: 0}
  # scores is [model, class]: which model is the most confident on average?
  - op: choose_maximum
    input_col: scores
    output_col: best_scores
    index_col: best_model
    selection_criteria: MAXIMUM_AVERAGE

output:
  path: sparkops-demo/features
  format: parquet
  mode: overwrite

tensorboard:
  log_dir: sparkops-demo/runs
  watch: [age, age_bucket, best_scores]
