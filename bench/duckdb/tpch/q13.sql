COPY (WITH counts AS (SELECT o_custkey, count(*) AS n FROM '@IN@/orders.parquet' WHERE o_comment NOT LIKE '%special%requests%' GROUP BY 1)
  SELECT coalesce(n, 0), count(*) FROM '@IN@/customer.parquet' LEFT JOIN counts ON c_custkey = o_custkey GROUP BY 1 ORDER BY 2 DESC, 1 DESC
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');
