SET preserve_insertion_order = false;
COPY (SELECT DISTINCT ON (id) *, strftime("time", '%Y-%m-%d') AS day
  FROM read_json('@IN@/events-*.jsonl.gz', format = 'newline_delimited', columns = {id: 'VARCHAR', "time": 'TIMESTAMP',
  kind: 'VARCHAR', "user": 'STRUCT(id BIGINT, country VARCHAR)', page: 'VARCHAR', cents: 'BIGINT', tags: 'VARCHAR[]', agent: 'VARCHAR'}))
  TO '@OUT@' (FORMAT parquet, PARTITION_BY day);
