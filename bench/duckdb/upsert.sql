SET preserve_insertion_order = false;
CREATE TEMP TABLE latest AS FROM read_csv('@IN@/changes.csv', header = true, types = {o_totalprice: 'DECIMAL(15,2)', o_shippriority: 'INTEGER'})
  QUALIFY row_number() OVER (PARTITION BY o_orderkey ORDER BY seq DESC) = 1;
COPY (FROM '@IN@/orders.parquet' ANTI JOIN latest USING (o_orderkey) UNION ALL SELECT * EXCLUDE (seq, op) FROM latest WHERE op <> 'D')
  TO '@OUT@' (FORMAT parquet, PER_THREAD_OUTPUT);
