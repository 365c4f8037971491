COPY (WITH delays AS (SELECT l_orderkey, s_name FROM '@IN@/lineitem.parquet' JOIN '@IN@/supplier.parquet' ON s_suppkey = l_suppkey JOIN '@IN@/nation.parquet' ON s_nationkey = n_nationkey
    JOIN '@IN@/orders.parquet' ON o_orderkey = l_orderkey WHERE n_name = 'SAUDI ARABIA' AND o_orderstatus = 'F' AND l_receiptdate > l_commitdate),
  one_to_blame AS (SELECT l_orderkey FROM '@IN@/lineitem.parquet' SEMI JOIN delays USING (l_orderkey) GROUP BY 1
    HAVING min(l_suppkey) <> max(l_suppkey)
      AND min(l_suppkey) FILTER (l_receiptdate > l_commitdate) = max(l_suppkey) FILTER (l_receiptdate > l_commitdate))
  SELECT s_name, count(*) FROM delays SEMI JOIN one_to_blame USING (l_orderkey) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 100
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');
