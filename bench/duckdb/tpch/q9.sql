COPY (SELECT n_name, year(o_orderdate), sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
  FROM '@IN@/part.parquet' JOIN '@IN@/lineitem.parquet' ON p_partkey = l_partkey JOIN '@IN@/partsupp.parquet' ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey
    JOIN '@IN@/supplier.parquet' ON s_suppkey = l_suppkey JOIN '@IN@/orders.parquet' ON o_orderkey = l_orderkey JOIN '@IN@/nation.parquet' ON s_nationkey = n_nationkey
  WHERE p_name LIKE '%green%' GROUP BY 1, 2 ORDER BY 1, 2 DESC
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');
