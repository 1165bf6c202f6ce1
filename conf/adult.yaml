# UCI Adult (Becker and Kohavi, CC BY 4.0), as adult.data is published: no header, ", " between fields, "?" for missing.
#   sparkops run conf/adult.yaml --input path/to/adult.data
input:
  path: data/adult.data
  format: csv
  schema: >-
    age string, workclass string, fnlwgt int, education string, education_num int, marital_status string,
    occupation string, relationship string, race string, sex string, capital_gain int, capital_loss int,
    hours_per_week int, native_country string, income string
  options: {header: false, ignoreLeadingWhiteSpace: true, nullValue: "?"}

stages:
  - {op: cast, input_col: age, output_col: age, to: int16}
  - {op: bucketize, input_col: age, output_col: age_bucket, boundaries: [18, 25, 30, 35, 40, 45, 50, 55, 60, 65]}
  - {op: stack, input_cols: [capital_gain, capital_loss], output_col: capital}
  - {op: any_reduce, input_col: capital, output_col: has_capital}
  - op: choose_maximum
    input_col: capital
    output_col: largest_capital
    index_col: largest_capital_index
    selection_criteria: MAXIMUM_MAXIMUM

output: {path: output/adult, format: parquet, mode: error}

tensorboard:
  log_dir: runs/adult
  watch: [age, age_bucket, has_capital]
