# MovieLens 1M (GroupLens) ratings joined with users and movies, as CSV with a header. Zip codes stay text.
#   sparkops run conf/movielens.yaml --input path/to/movielens_sample.csv
input: {path: data/movielens_sample.csv, format: csv, options: {header: true}}

stages:
  - {op: cast, input_cols: [rating, age], output_cols: [rating, age], to: int16}
  - {op: split, input_col: genres, output_col: genre_list, delimiter: "|"}
  - op: vocabulary
    input_cols: [genre_list, gender, occupation]
    output_cols: [genre_ids, gender_id, occupation_id]
  - op: hash_bucket
    num_buckets: 1000
    input_cols: [user_id, movie_id, zip]
    output_cols: [user_bucket, movie_bucket, zip_bucket]
  - {op: cross, input_cols: [gender, genre_list], output_col: gender_x_genre, num_buckets: 100}
  - {op: discretize, input_col: timestamp, output_col: period, num_buckets: 4}
  - {op: scale, input_col: age, output_col: age_scaled}
  - op: one_hot
    input_cols: [genre_ids, gender_id, occupation_id, gender_x_genre, period]
    output_cols: [genre_hot, gender_hot, occupation_hot, gender_x_genre_hot, period_hot]
  - op: assemble
    input_cols: [genre_hot, gender_hot, occupation_hot, gender_x_genre_hot, period_hot, age_scaled]
    output_col: features

output: {path: output/movielens}
model: {save: output/movielens-model}
tensorboard: {log_dir: runs/movielens, watch: [rating, genre_ids]}
