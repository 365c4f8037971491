COPY (SELECT s.n_name, c.n_name, year(l_shipdate), sum(l_extendedprice * (1 - l_discount))
  FROM '@IN@/supplier.parquet' JOIN '@IN@/lineitem.parquet' ON s_suppkey = l_suppkey JOIN '@IN@/orders.parquet' ON o_orderkey = l_orderkey JOIN '@IN@/customer.parquet' ON c_custkey = o_custkey
    JOIN '@IN@/nation.parquet' s ON s_nationkey = s.n_nationkey JOIN '@IN@/nation.parquet' c ON c_nationkey = c.n_nationkey
  WHERE (s.n_name = 'FRANCE' AND c.n_name = 'GERMANY' OR s.n_name = 'GERMANY' AND c.n_name = 'FRANCE')
    AND l_shipdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
  GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');
