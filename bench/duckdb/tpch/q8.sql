COPY (SELECT year(o_orderdate),
    (sum(if(s.n_name = 'BRAZIL', l_extendedprice * (1 - l_discount), 0)) / sum(l_extendedprice * (1 - l_discount)))::DECIMAL(38,6)
  FROM '@IN@/part.parquet' JOIN '@IN@/lineitem.parquet' ON p_partkey = l_partkey JOIN '@IN@/supplier.parquet' ON s_suppkey = l_suppkey JOIN '@IN@/orders.parquet' ON l_orderkey = o_orderkey
    JOIN '@IN@/customer.parquet' ON o_custkey = c_custkey JOIN '@IN@/nation.parquet' c ON c_nationkey = c.n_nationkey JOIN '@IN@/region.parquet' ON c.n_regionkey = r_regionkey
    JOIN '@IN@/nation.parquet' s ON s_nationkey = s.n_nationkey
  WHERE r_name = 'AMERICA' AND o_orderdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31' AND p_type = 'ECONOMY ANODIZED STEEL'
  GROUP BY 1 ORDER BY 1
) TO '@OUT@/part.tsv' (DELIMITER '\t', HEADER false, QUOTE '');
