# MovieLens 1M (GroupLens) ratings, for a neural model: the day and hour of each rating, and padded genre ids.
#   sparkops run conf/movielens_sequences.yaml --input path/to/movielens_sample.csv
input: {path: data/movielens_sample.csv, format: csv, options: {header: true}}

stages:
  - {op: expression, expr: "timestamp_seconds(cast(timestamp as bigint))", output_col: rated_at}
  - {op: expression, expr: dayofweek(rated_at), output_col: day_of_week, time_zone: America/Chicago}
  - {op: expression, expr: hour(rated_at), output_col: hour, time_zone: America/Chicago}
  - {op: split, input_col: genres, output_col: genre_ids, delimiter: "|"}
  - {op: vocabulary, input_cols: [genre_ids, user_id, movie_id], output_cols: [genre_ids, user, movie]}
  - {op: pad, input_col: genre_ids, output_col: genre_ids, length: 5}

output: {path: output/movielens-sequences}
model: {save: output/movielens-sequences-model}
