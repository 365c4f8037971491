COPY (WITH sold AS (SELECT l_partkey, l_suppkey, sum(l_quantity) AS quantity FROM '@IN@/lineitem.parquet' JOIN '@IN@/part.parquet' ON p_partkey = l_partkey
    WHERE p_name LIKE 'forest%' AND l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01' GROUP BY 1, 2)
  SELECT s_name, s_address FROM '@IN@/supplier.parquet' JOIN '@IN@/nation.parquet' ON s_nationkey = n_nationkey
  WHERE n_name = 'CANADA' AND s_suppkey IN (
    SELECT ps_suppkey FROM '@IN@/partsupp.parquet' JOIN sold ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey WHERE 2 * ps_availqty > quantity)
  ORDER BY 1
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');
